import pytest
import torch

import serrate.torch

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def fbgemm():
    """FBGEMM's operators. Tests that use them are skipped on a torch that has no build of it."""
    pytest.importorskip("fbgemm_gpu")
    yield torch.ops.fbgemm
    serrate.torch.uninstall()


@pytest.fixture
def installed(fbgemm):
    """FBGEMM's operators, served by serrate."""
    serrate.torch.install()
    return fbgemm
