"""serrate's operators for PyTorch.

Importing this module registers `torch.ops.serrate.<name>` for every operator, with the name, schema
and defaults that it has in FBGEMM or PyTorch. Each is also a typed function of this module.
`install()` puts them behind `torch.ops.fbgemm`, so that TorchRec runs on them unmodified.

See https://serrate-rs.github.io/serrate/pytorch.html
"""

from ._accumulate import *
from ._bucketize import *
from ._cuda import synchronize as synchronize
from ._install import install as install
from ._install import uninstall as uninstall
from ._operator import call_counts as call_counts
from ._operator import register_all as _register_all
from ._pad import *
from ._permute import *
from ._pool import *
from ._range import *
from ._regroup import *
from ._scan import *
from ._select import *
from ._unique import *

_register_all()
