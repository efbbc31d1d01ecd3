"""Each way to install, into an empty environment outside the checkout. These download packages, and take long."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"CUDA_VISIBLE_DEVICES": ""}
AUDIT = "audit ratings.csv --attacks average,mdm-gansa(epochs=1) --defenses none,evidence --seeds 1 --out out"
OPS_ALONE = """
import importlib.util, numpy as np, scipy.sparse as sp
from recproof import ops

assert importlib.util.find_spec("torch") is None
matrix, dense = sp.random_array((40, 30), density=0.3, dtype="float32"), np.random.rand(30, 8).astype("float32")
np.testing.assert_allclose(ops.spmm(matrix, dense), matrix @ dense, rtol=1e-5)
assert ops.top_k(dense, dense, 1)[0][:, 0].tolist() == (dense @ dense.T).argmax(1).tolist()
assert ops.neighbors(matrix, 3)[0].shape == (40, 3)
assert ops.mixture_noise((4, 5), [1, 0, 0, 0], seed=0).shape == (4, 5)
assert ops.resolve_device("auto") == "cpu"
"""


def call(*command, cwd, status=0, **variables):
    done = subprocess.run([*map(str, command)], cwd=cwd, env=CLEAN | variables, capture_output=True, text=True)
    assert done.returncode == status, (done.stdout + done.stderr)[-5000:]
    return done.stdout + done.stderr


def install(folder, *requirements, **variables):
    """The folder of programs in a new environment with these packages, and what pip said."""
    call(sys.executable, "-m", "venv", "venv", cwd=folder)
    programs = folder / "venv/bin"
    return programs, call(programs / "pip", "install", "-v", "--no-compile", *requirements, cwd=folder, **variables)


def check_main_job(programs, folder):
    """Audit a file, and return what asking for CUDA says."""
    make = "import recproof as rp; rp.data.demo(200, 150).to_frame().to_csv('ratings.csv', index=False)"
    call(programs / "python", "-c", make, cwd=folder)
    assert "200 users" in call(programs / "recproof", *AUDIT.split(), cwd=folder)
    read = "import recproof as rp; assert rp.load_result('out').table['lift'].max() > 0; print(rp.__file__)"
    assert call(programs / "python", "-c", read, cwd=folder).startswith(str(folder))
    assert "<svg" in (folder / "out/report.html").read_text()
    return call(programs / "recproof", "audit", "demo", "--device", "cuda", cwd=folder, status=2)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call("make", "wheel", f"DIST={folder}", f"PYTHON={sys.executable}", cwd=ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path


def test_the_wheel_is_portable_and_holds_only_the_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert "manylinux" in wheel.name
    assert not [name for name in names if "libgomp" in name or "_emulated" in name or name.endswith(".pyc")]
    assert any("/_cuda." in name for name in names) == bool(shutil.which("nvcc"))


def test_the_wheel_runs_with_no_gpu(wheel, tmp_path):
    said = check_main_job(install(tmp_path, wheel)[0], tmp_path)
    assert "CUDA is not available" in said
    assert ("this build has no CUDA kernels" in said) != bool(shutil.which("nvcc"))


def test_the_sdist_builds_without_nvcc_and_says_so(dist, tmp_path):
    (sdist,) = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if name.endswith(".so")]
    tools = tmp_path / "tools"
    tools.mkdir()
    for folder in map(Path, reversed(CLEAN["PATH"].split(os.pathsep))):  # Every program but the CUDA toolkit's.
        for program in folder.glob("*"):
            if program.name != "nvcc":
                (tools / program.name).unlink(missing_ok=True)
                (tools / program.name).symlink_to(program)
    programs, said = install(tmp_path, sdist, PATH=str(tools), CUDACXX="", CUDA_PATH="")
    assert "this build of recproof is CPU-only" in said
    assert "this build has no CUDA kernels" in check_main_job(programs, tmp_path)


def test_a_git_url_installs_with_the_cluster_extra(tmp_path):
    programs, _ = install(tmp_path, f"recproof[cluster] @ git+file://localhost{ROOT}")
    assert "CUDA is not available" in check_main_job(programs, tmp_path)
    assert "dask" in call(programs / "dask", "--version", cwd=tmp_path)


def test_the_primitives_need_only_numpy_and_scipy(wheel, tmp_path):
    programs, _ = install(tmp_path, "--no-deps", wheel, "numpy", "scipy")
    assert call(programs / "python", "-c", OPS_ALONE, cwd=tmp_path) == ""


@pytest.mark.parametrize("torch", ["torch==2.11.*", "torch"])
def test_one_wheel_serves_the_oldest_and_the_newest_torch(torch, wheel, tmp_path):
    programs, _ = install(tmp_path, wheel, torch, "pytest", "hypothesis", PIP_CONSTRAINT="")
    check_main_job(programs, tmp_path)
    tests = [ROOT / "tests" / name for name in ("ops/test_torch.py", "ops/test_csr.py", "ops/test_spmm.py", "nn")]
    assert " passed" in call(programs / "pytest", "-q", *tests, "-k", "not emulat", cwd=tmp_path)
