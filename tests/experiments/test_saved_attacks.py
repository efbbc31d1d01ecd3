import json

import numpy as np
import pytest

import recproof as rp
from recproof import nn
from recproof.attacks import ATTACKS
from recproof.attacks.generative import GenerativeAttack
from recproof.data import demo
from recproof.experiments.saved_attacks import HEADER
from tests.doubles import rescaled

TRAIN = rescaled(demo(40, 30), 1, 9)
CAMPAIGN = [3, 7], [6, 9, 12, 5], 4
LEARNED = [name for name in ATTACKS if isinstance(ATTACKS.create(name), GenerativeAttack)]


@pytest.fixture
def saved(tmp_path):
    rp.save_attack(ATTACKS.tiny("mdm-gansa").fit(TRAIN), tmp_path / "attack")
    return tmp_path / "attack"


@pytest.mark.parametrize("name", LEARNED)
def test_a_loaded_attack_makes_the_same_fakes_without_training(name, tmp_path, monkeypatch):
    attack = ATTACKS.tiny(name, intent="nuke").prepared(5).fit(TRAIN)
    fakes = attack.generate(*CAMPAIGN)
    rp.save_attack(attack, tmp_path / "attack")
    with monkeypatch.context() as patch:
        patch.delattr(nn, "adam")
        loaded = rp.load_attack(tmp_path / "attack", TRAIN, device="cpu")
        assert (loaded.generate(*CAMPAIGN) != fakes).nnz == 0
    assert json.dumps(loaded.diagnostics()) == json.dumps(attack.diagnostics())
    other = [4], [8, 8], 1
    assert (loaded.generate(*other) != attack.generate(*other)).nnz == 0


def test_a_file_whose_header_lacks_mixed_and_split_opens_with_both_off(saved):
    fakes = rp.load_attack(saved, TRAIN, device="cpu").generate(*CAMPAIGN)
    with np.load(saved) as archive:
        arrays = dict(archive)
    header = json.loads(arrays[HEADER].tobytes())
    del header["settings"]["mixed"], header["settings"]["split"]
    with saved.open("wb") as file:
        np.savez(file, **arrays | {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert (rp.load_attack(saved, TRAIN, device="cpu").generate(*CAMPAIGN) != fakes).nnz == 0


def test_a_new_fit_forgets_the_generator_of_the_last(tmp_path):
    attack = ATTACKS.tiny("aush").fit(TRAIN)
    attack.generate(*CAMPAIGN)
    with pytest.raises(rp.InputError, match="call generate before"):
        rp.save_attack(attack.fit(demo(30, 20)), tmp_path / "attack")


def test_what_cannot_be_saved_or_would_replace_a_file_is_refused(saved):
    before = saved.read_bytes()
    for attack, message in [
        (ATTACKS.create("random").fit(TRAIN), "only recproof's learned attacks"),
        (ATTACKS.tiny("mdm-gan"), "fit it before"),
        (ATTACKS.tiny("mdm-gan").fit(TRAIN), "exists"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            rp.save_attack(attack, saved)
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"format": 2}, {}, "has format 2"),
        ({"data": "0"}, {}, "other ratings"),
        ({"attack": "some.module:factory"}, {}, "unknown attack"),
        ({"attack": "random", "settings": {}}, {}, "damaged"),
        ({"values": {}}, {}, "damaged"),
        ({}, {"networks.state": np.zeros(6, np.float32)}, "damaged"),
        ({}, {"networks.state": np.array([{}], object)}, "damaged"),
    ],
)
def test_an_altered_file_is_refused(saved, header, arrays, message):
    with np.load(saved, allow_pickle=False) as archive:
        content = dict(archive)
    text = json.dumps(json.loads(content[HEADER].tobytes()) | header)
    with saved.open("wb") as file:
        np.savez(file, **content | arrays | {HEADER: np.frombuffer(text.encode(), np.uint8)})
    with pytest.raises(rp.InputError, match=message):
        rp.load_attack(saved, TRAIN)


def test_a_cut_or_missing_file_is_refused(saved):
    saved.write_bytes(saved.read_bytes()[:2000])
    for path, message in [(saved, "damaged"), (saved.with_name("none"), "cannot read")]:
        with pytest.raises(rp.InputError, match=message):
            rp.load_attack(path, TRAIN)
