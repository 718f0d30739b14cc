import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.audit import Verifier, leaf_hash, verify_consistency, verify_inclusion
from memwarden.audit.checkpoints import open_note
from memwarden.audit.merkle import Tree, consistency_spans, inclusion_spans, subtrees
from memwarden.errors import VerificationFailed
from tests.audit.support import plain_root
from tests.support.servers import public_data

unhex = bytes.fromhex


@pytest.fixture
def vectors():
    return json.loads(public_data("merkle_vectors.json").read_text(encoding="utf-8"))


def passes(check, *arguments):
    try:
        check(*arguments)
    except VerificationFailed:
        return False
    return True


def test_published_roots(vectors):
    tree, roots = Tree(), [Tree().root.hex()]
    for leaf in vectors["leaves"]:
        tree.add(leaf_hash(unhex(leaf)))
        roots.append(tree.root.hex())
    assert roots == vectors["roots"]


def test_published_inclusion_proofs(vectors):
    assert vectors["inclusion"]
    for case in vectors["inclusion"]:
        proof = [unhex(node) for node in case["proof"]]
        arguments = (
            unhex(case["leaf_hash"]),
            case["leaf_index"],
            case["tree_size"],
            proof,
            unhex(case["root"]),
        )
        assert passes(verify_inclusion, *arguments) == case["valid"], case["path"]


def test_published_consistency_proofs(vectors):
    assert vectors["consistency"]
    for case in vectors["consistency"]:
        proof = [unhex(node) for node in case["proof"]]
        arguments = case["size1"], case["size2"], proof, unhex(case["root1"]), unhex(case["root2"])
        assert passes(verify_consistency, *arguments) == case["valid"], case["path"]


def test_published_signed_note(vectors):
    note, verifier = vectors["signed_note"]["note"], Verifier.parse(vectors["signed_note"]["vkey"])
    assert open_note(note, verifier) == note.partition("\n")[0] + "\n"
    assert not passes(open_note, "x" + note, verifier)


def spoilt(proof):
    yield [*proof, bytes(32)]
    for place in range(len(proof)):
        yield proof[:place] + proof[place + 1 :]
        yield [*proof[:place], bytes(32), *proof[place + 1 :]]


@given(st.lists(st.binary(max_size=4), min_size=1, max_size=70), st.data())
def test_a_proof_holds_and_no_changed_one_does(leaves, data):
    size, root, tree = len(leaves), plain_root(leaves), Tree()
    for leaf in leaves:
        tree.add(leaf_hash(leaf))
    assert tree.root == root
    index = data.draw(st.integers(0, size - 1))
    proof = [plain_root(leaves[start:stop]) for start, stop in inclusion_spans(index, size)]
    verify_inclusion(leaf_hash(leaves[index]), index, size, proof, root)
    assert not any(
        passes(verify_inclusion, leaf_hash(leaves[index]), index, size, bad, root)
        for bad in spoilt(proof)
    )
    old, old_root = index + 1, plain_root(leaves[: index + 1])
    proof = [plain_root(leaves[start:stop]) for start, stop in consistency_spans(old, size)]
    verify_consistency(old, size, proof, old_root, root)
    assert not any(
        passes(verify_consistency, old, size, bad, old_root, root) for bad in spoilt(proof)
    )
    assert not passes(verify_consistency, old, size, proof, bytes(32), root)


@given(st.integers(1, 2**62), st.integers(1, 2**62))
def test_a_proof_reads_a_logarithmic_number_of_rows(first, second):
    small, size = sorted((first, second))
    for spans in (inclusion_spans(small - 1, size), consistency_spans(small, size)):
        assert sum(len(subtrees(span)) for span in spans) <= 2 * size.bit_length()


@given(st.integers(), st.integers(), st.lists(st.binary(min_size=31, max_size=32), max_size=5))
def test_nonsense_is_refused(first, second, proof):
    assert not passes(verify_inclusion, b"a" * 32, first, second, proof, b"b" * 32)
    assert not passes(verify_consistency, first, second, proof, b"a" * 32, b"b" * 32)
