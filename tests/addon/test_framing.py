import json
import struct
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from addon.wire.framing import Decoder, FramingError, MessageError, encode
from addon.wire.messages import Failed

ARRAYS = arrays(st.sampled_from(["u1", "<i4", "<f4"]), array_shapes(min_side=0))
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["|u1", "<f4", "O"]), st.lists
)


@given(
    st.lists(st.tuples(st.text(), st.dictionaries(st.text(), ARRAYS, max_size=2)), max_size=4),
    st.integers(1, 99),
)
def test_messages_survive_being_cut_anywhere(sent, piece):
    stream = b"".join(encode(i, Failed(text), data) for i, (text, data) in enumerate(sent))
    decoder, packets = Decoder(1 << 20), []
    for start in range(0, len(stream), piece):
        decoder.feed(stream[start : start + piece])
        packets += iter(decoder.next, None)
    assert [(p.id, p.body) for p in packets] == [
        (i, asdict(Failed(t))) for i, (t, _) in enumerate(sent)
    ]
    np.testing.assert_equal([p.arrays for p in packets], [data for _, data in sent])


@given(
    st.binary()
    | JSON.map(lambda v: json.dumps({"id": 1, "type": "", "body": {}, "arrays": v}).encode())
)
def test_the_stream_goes_on_after_any_header(header):
    decoder = Decoder(1 << 20)
    decoder.feed(struct.pack("<4sII", b"NNRF", len(header), 0) + header + encode(2, Failed("next")))
    with suppress(MessageError):
        decoder.next()
    assert decoder.next().id == 2


@pytest.mark.parametrize("start", [b"G", struct.pack("<4sII", b"NNRF", 60, 60)])
def test_foreign_and_oversized_streams_are_refused_at_their_first_bytes(start):
    decoder = Decoder(100)
    decoder.feed(start)
    with pytest.raises(FramingError):
        decoder.next()
