"""Packs the parts of the peers' wheels that the GPU comparison runs, byte for byte.

`peers.py ARCHIVE NAME==VERSION...` reads the wheels from the archive's folder.
"""

import sys
import tarfile
import zipfile
from pathlib import Path

# The rest of FBGEMM's wheel, nearly all of it, is embedding-table kernels.
WANTED = {
    "asmjit.so",
    "fbgemm.so",
    "fbgemm_gpu_config.so",
    "fbgemm_gpu_py.so",
    "fbgemm_gpu_sparse_async_cumsum.so",
    "fbgemm_gpu_tbe_utils.so",
    "triton_permute_2d.py",
}


def pack(archive: Path, requirements: list[str]) -> None:
    missing, unfinished = set(WANTED), archive.with_suffix(".part")
    with tarfile.open(unfinished, "w:xz", preset=2) as target:
        for requirement in requirements:
            stem = requirement.replace("-", "_").replace("==", "-")
            with zipfile.ZipFile(next(archive.parent.glob(f"{stem}-*.whl"))) as wheel:
                for entry in wheel.infolist():
                    name = Path(entry.filename).name
                    if name in missing:
                        missing.remove(name)
                        member = tarfile.TarInfo(name)
                        member.size = entry.file_size
                        target.addfile(member, wheel.open(entry))
    if missing:
        sys.exit(f"the wheels lack {', '.join(sorted(missing))}")
    unfinished.rename(archive)


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2:])
