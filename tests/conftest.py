import os

import pytest

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"  # the second stands in for a GPU
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"  # a GPU's default keeps only 10 bits
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # so that the workers can share a real one


@pytest.fixture(scope="session", autouse=True)
def private_compile_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["default", "classic"])
def preset(request):
    return request.param
