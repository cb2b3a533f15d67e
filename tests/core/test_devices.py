import torch
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core.devices import CPU_THREADS, across_cores, cores_left_to_kernels, in_turns
from server.workshop import Workshop


@given(st.integers(0, 300), st.integers(1, 70))
def test_each_row_is_worked_on_once_and_results_keep_their_order(count, rows):
    counts = torch.zeros(count)
    across_cores(lambda some: some.__iadd__(1), (counts,), rows)
    assert (counts == 1).all()
    assert in_turns(str, range(count)) == [str(number) for number in range(count)]


def test_a_first_job_that_begins_during_a_preview_gets_every_core():
    jobs = Workshop(torch.device("cpu")).jobs
    with jobs, cores_left_to_kernels():
        assert jobs.submit(torch.get_num_threads).result() == CPU_THREADS
