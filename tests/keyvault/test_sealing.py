import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import VerificationFailed
from memwarden.keyvault import Key

KEY = Key("sample", bytes(32))


@given(st.binary(), st.binary(), st.data())
def test_a_ciphertext_opens_only_whole_and_in_its_place(plain, context, data):
    sealed = KEY.seal(plain, context)
    assert KEY.open(sealed, context) == plain
    assert sealed != KEY.seal(plain, context)
    at, bit = data.draw(st.integers(0, len(sealed) - 1)), data.draw(st.integers(0, 7))
    flipped = sealed[:at] + bytes([sealed[at] ^ 1 << bit]) + sealed[at + 1 :]
    wrong = [(KEY, flipped, context), (KEY, sealed[:at], context), (KEY, sealed, context + b"x")]
    wrong += [
        (Key("other", bytes(32)), sealed, context),
        (Key("sample", b"1" * 32), sealed, context),
    ]
    for key, ciphertext, place in wrong:
        with pytest.raises(VerificationFailed):
            key.open(ciphertext, place)


def test_the_format_is_the_documented_one():
    cipher, nonce = (
        AESGCM(HKDF(SHA256(), 32, None, b"memwarden/1/sample").derive(bytes(32))),
        bytes(range(12)),
    )
    assert (
        KEY.open(b"\x01" + nonce + cipher.encrypt(nonce, b"text", b"\x01place"), b"place")
        == b"text"
    )
