"""Importing models that the real Stable-Baselines3 saved. stored/sb3/make.py makes them."""

import base64
import io
import json
import pickle
import shutil
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import softac
from softac.cli.import_sb3 import import_sb3_command
from softac.core.errors import SoftacError
from softac.core.leaves import Leaf
from softac.deploy.sb3.spaces import Shown, require_same

STORED = Path(__file__).parent / "stored" / "sb3"
PLANT = f"{STORED / 'plants.py'}:Plant"
PLAIN = ["sac", "tqc", "linear", "options", "gsde", "gsde_clipped", "gsde_expln", "parts", "her"]
NORMALISED = ["normalised", "normalised_doubles", "normalised_parts", "normalised_gsde"]


def statistics(name):
    return STORED / "statistics" / f"{name}.pkl"


def recorded(name):
    record = dict(np.load(STORED / f"{name}.npz"))
    parts = {key.partition(".")[2]: a for key, a in record.items() if "." in key}
    return record | {"observation": parts or record["observation"]}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "policy.safetensors"


@pytest.fixture
def run(out):
    """Imports a stored model, or a file in its place, and returns what went to stderr."""

    def run(name, *flags, file=None, **env_kwargs):
        if (STORED / f"{name}.npz").exists():
            env_kwargs = json.loads(str(recorded(name)["env_kwargs"])) | env_kwargs
        model = file or STORED / f"{name}.zip"
        arguments = [model, "--env", PLANT, "--env-kwargs", env_kwargs, "--out", out, *flags]
        arguments = list(map(str, arguments))
        return CliRunner().invoke(import_sb3_command, arguments, catch_exceptions=False).stderr

    return run


def rezipped(content, changes, compression=zipfile.ZIP_STORED):
    """`changes` maps the end of a member's name to a function of its bytes."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            change = next((f for end, f in changes.items() if name.endswith(end)), bytes)
            new.writestr(name, change(old.read(name)), compression)
    return result.getvalue()


@pytest.fixture
def altered(tmp_path):
    def altered(name, *, data=None, weights=None):
        def edit(text):
            record = json.loads(text)
            data(record)
            return json.dumps(record)

        changes = {"data": edit} if data else {"policy.pth": lambda pth: rezipped(pth, weights)}
        file = tmp_path / "altered.zip"
        file.write_bytes(rezipped((STORED / f"{name}.zip").read_bytes(), changes))
        return file

    return altered


def assert_acts_the_same(out, name):
    record = recorded(name)
    actions = softac.load_policy(out).act(record["observation"])
    assert record["action"].std(axis=0).max() > 0.01
    np.testing.assert_allclose(actions, record["action"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", [*PLAIN, *NORMALISED, "normalised_rewards"])
def test_it_acts_the_same(run, out, name):
    run(name, *(["--normalizer", statistics(name)] if name in NORMALISED else []))
    assert_acts_the_same(out, name)
    record = recorded(name)
    batch = record["observation"]
    one = {key: part[3] for key, part in batch.items()} if isinstance(batch, dict) else batch[3]
    action = softac.load_policy(out).act(one)
    np.testing.assert_allclose(action, record["action"][3], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["sac", "gsde", "gsde_clipped", "gsde_expln", "normalised_gsde"])
def test_its_draws_have_the_same_spread(run, out, name):
    run(name, *(["--normalizer", statistics(name)] if name in NORMALISED else []))
    actor, record = softac.load_policy(out).actor, recorded(name)
    batch = record["std"].shape[:1]
    rows = actor.interface.observations.read(record["observation"], batch, "")
    rows = rows.map(lambda array: array[:, None])
    step = 0.1 / record["std"]  # a draw that moves each action by 0.1 before it is squashed
    mean = actor.act(np, rows).astype(float)
    unsaturated = np.abs(mean) < 0.999
    expected = np.tanh(np.arctanh(mean[unsaturated]) + 0.1)
    assert unsaturated.sum() > 10
    np.testing.assert_allclose(actor.act(np, rows, step)[unsaturated], expected, atol=1e-5)


def test_the_stored_gsde_model_reaches_its_clip():
    unit = (recorded("gsde_clipped")["action"][:, 0] + 0.3) / 1.15 - 1
    assert np.isclose(np.abs(unit), np.tanh(0.4)).any()


def test_the_models_order_of_keys_counts_and_the_envs_does_not(run, out):
    run("parts", kind="reversed")
    assert_acts_the_same(out, "parts")


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("sac", {"kind": "longer"}, r"shape \(3,\), but this env's is numbers of shape \(4,\)"),
        ("sac", {"kind": "shifted"}, "observation runs from"),
        ("sac", {"kind": "goals"}, "is one array, but this env's is made of"),
        ("sac", {"high": [2, 1.7001]}, "action runs from"),
        ("sac", {"low": [0, 0, 0], "high": [1, 1, 1]}, "action is numbers of shape"),
        ("parts", {"kind": "goals"}, "made of .'gear', 'speed'"),
        ("options", {"kind": "vector"}, "is options of shape"),
        ("td3", {}, "td3.policies.*another algorithm"),
        ("gelu", {}, "GELU.*ReLU, Tanh"),
        ("extractor", {}, "custom features extractor.*Doubling"),
    ],
)
def test_what_cannot_be_carried_is_refused(run, out, name, env, message):
    with pytest.raises(SoftacError, match=message):
        run(name, **env)
    assert not out.exists()


@pytest.mark.parametrize(
    ("name", "record", "change", "message"),
    [
        ("sac", "policy_class", {"__module__": "sbx.sac.policies"}, "saved by SBX"),
        ("sac", "policy_class", {"__module__": "__main__"}, "class of your own"),
        ("sac", "observation_space", {"_shape": [8, 8, 3], "dtype": "uint8"}, "an image"),
        ("options", "observation_space", {"start": "1"}, "starts at 1"),
        ("options", "observation_space", {"n": "6"}, "runs from"),
    ],
)
def test_what_the_settings_show_is_refused(run, altered, name, record, change, message):
    with pytest.raises(SoftacError, match=message):
        run(name, file=altered(name, data=lambda data: data[record].update(change)))


def test_bounds_that_print_cut_short_are_compared_at_their_ends():
    low = np.linspace(-2, -1, 1200, dtype=np.float32)
    shown = [Shown((), "numbers", low.shape, "float32", str(low), "inf")]

    def leaves(low):
        return [Leaf((), "numbers", low.shape, "float32", tuple(low), (np.inf,) * low.size)]

    require_same("observation", shown, leaves(low))
    with pytest.raises(SoftacError, match="runs from"):
        require_same("observation", shown, leaves(low[::-1]))


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("wide_critic_normalised", "all of one size"),
        ("normalised_doubles", "another dtype"),
        ("normalised_parts", "'speed'.*outside its bounds"),
    ],
)
def test_a_normaliser_that_the_zip_betrays_is_asked_for(run, out, name, sign):
    with pytest.raises(SoftacError, match=f"{sign}.*--normalizer FILE.*--no-normalizer"):
        run(name)
    assert not out.exists()
    assert run(name, "--no-normalizer") == ""


@pytest.mark.parametrize("place", ["vec_normalize.pkl", "model/vecnormalize.pkl", "stats.pkl"])
def test_statistics_beside_the_model_are_asked_for(run, tmp_path, place):
    (tmp_path / "model").mkdir()
    shutil.copy(statistics("normalised"), tmp_path / place)
    model = shutil.copy(STORED / "normalised.zip", tmp_path / "model.zip")
    with pytest.raises(SoftacError, match=f"{Path(place).name} lies beside it"):
        run("normalised", file=model)


@pytest.mark.parametrize("name", ["normalised", "wide_critic", "sac", "her"])
def test_it_warns_where_the_zip_cannot_tell(run, name):
    assert "acts wrongly" in run(name)
    assert run(name, "--no-normalizer") == ""


@pytest.mark.parametrize("name", ["tqc", "options", "normalised_rewards"])
def test_it_is_quiet_where_the_zip_rules_a_normaliser_out(run, name):
    assert run(name) == ""


def test_the_wrong_statistics_do_not_pass_unnoticed(run):
    assert "trained on raw observations" in run("tqc", "--normalizer", statistics("normalised"))
    with pytest.raises(SoftacError, match="which this model lacks"):
        run("normalised", "--normalizer", statistics("normalised_parts"))
    with pytest.raises(SoftacError, match="another dtype"):
        run("normalised_doubles", "--normalizer", statistics("normalised_rewards"))
    with pytest.raises(SoftacError, match="contradict"):
        run("normalised", "--normalizer", statistics("normalised"), "--no-normalizer")


def test_the_model_is_not_overwritten(run, out):
    shutil.copy(STORED / "sac.zip", out)
    with pytest.raises(SoftacError, match="would overwrite"):
        run("sac", file=out)


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return exec, (f"open({str(self.path)!r}, 'w').close()",)


def test_no_pickle_is_run(run, altered, out, tmp_path):
    sprung = tmp_path / "sprung"
    trap = pickle.dumps(Trap(sprung))

    def plant(data):
        for value in data.values():
            if isinstance(value, dict) and ":serialized:" in value:
                value[":serialized:"] = base64.b64encode(trap).decode()

    run("sac", file=altered("sac", data=plant))
    assert_acts_the_same(out, "sac")
    with pytest.raises(SoftacError, match=r"builtins\.exec"):
        run("sac", file=altered("sac", weights={"data.pkl": lambda _: trap}))
    (tmp_path / "trap.pkl").write_bytes(trap)
    with pytest.raises(SoftacError, match=r"builtins\.exec"):
        run("sac", "--normalizer", tmp_path / "trap.pkl")
    assert not sprung.exists()
    pickle.loads(trap)
    assert sprung.exists()


def test_huge_claims_are_refused_before_anything_is_allocated(run, altered, tmp_path):
    def widened(pickled):  # the first weight, from (8, 3) with strides (3, 1)
        huge = b"J" + struct.pack("<i", 10**8) + b"K\x03\x86K\x00"
        start = pickled.index(b"K\x08K\x03\x86")
        return pickled[:start] + huge + pickled[pickled.index(b"K\x01\x86", start) :]

    bomb = tmp_path / "bomb.zip"
    zeros = {"policy.pth": lambda _: bytes(20_000_000)}
    bomb.write_bytes(rezipped((STORED / "sac.zip").read_bytes(), zeros, zipfile.ZIP_DEFLATED))
    long_bytes = b"\x80\x04B" + struct.pack("<I", 2**31)
    run("sac")  # so that imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(SoftacError, match="claims 20,000,000 bytes"):
            run("sac", file=bomb)
        with pytest.raises(SoftacError, match="more entries than its storage"):
            run("sac", file=altered("sac", weights={"data.pkl": widened}))
        with pytest.raises(SoftacError, match="expected 2147483648 bytes"):
            run("sac", file=altered("sac", weights={"data.pkl": lambda _: long_bytes}))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_diverged_weights_are_refused(run, altered):
    nans = {"data/0": lambda content: np.full(len(content) // 4, np.nan, "<f4").tobytes()}
    with pytest.raises(SoftacError, match="diverged"):
        run("sac", file=altered("sac", weights=nans))


def test_missing_and_foreign_files_are_refused(run, tmp_path):
    for file in (tmp_path / "absent.zip", tmp_path, STORED / "sac.npz", statistics("normalised")):
        with pytest.raises(SoftacError, match="a Stable-Baselines3 model"):
            run("sac", file=file)
    for file in (tmp_path / "absent.pkl", STORED / "sac.zip"):
        with pytest.raises(SoftacError, match="a saved VecNormalize"):
            run("sac", "--normalizer", file)


def damaged(content, rng):
    place = rng.integers(len(content))
    rest = b"" if rng.random() < 0.2 else rng.bytes(1) + content[place + 1 :]
    return content[:place] + rest


def test_a_damaged_zip_is_refused_or_whole(run, out, tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "damaged.zip"
    for _ in range(200):
        file.write_bytes(damaged((STORED / "gsde.zip").read_bytes(), rng))
        try:
            run("gsde", file=file)
        except SoftacError:
            continue
        assert_acts_the_same(out, "gsde")


def test_a_damaged_pickle_gives_no_error_but_a_refusal(run, altered, tmp_path):
    rng, file, refusals = np.random.default_rng(0), tmp_path / "damaged", 0
    for _ in range(100):
        file.write_bytes(damaged(statistics("normalised").read_bytes(), rng))
        model = altered("sac", weights={"data.pkl": lambda content: damaged(content, rng)})
        for flags, zip_file in ((["--normalizer", file], None), ([], model)):
            try:
                run("sac", *flags, file=zip_file)
            except SoftacError:
                refusals += 1
    assert refusals > 50
