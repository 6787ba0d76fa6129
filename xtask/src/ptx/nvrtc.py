"""Prints the PTX of a CUDA source file: `nvrtc.py TOOLS SOURCE`. NVRTC has no command line."""

import ctypes
import sys
from pathlib import Path

# No fused multiply-add: sums must round as they do on the CPU.
OPTIONS = [
    b"-arch=compute_75",
    b"-std=c++17",
    b"-device-int128",
    b"-fmad=false",
    b"-default-device",
]


def compile_to_ptx(tools: Path, source: Path) -> str:
    libraries = tools / "nvidia/cuda_nvrtc/lib"
    ctypes.CDLL(str(libraries / "libnvrtc-builtins.so.12.0"))
    nvrtc = ctypes.CDLL(str(libraries / "libnvrtc.so.12"))
    program = ctypes.c_void_p()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)

    def read(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    options = [*OPTIONS, b"-I" + bytes(source.parent)]
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    if status or read("ProgramLog").strip():
        sys.exit(read("ProgramLog") or f"NVRTC failed with status {status}")
    return read("PTX")


if __name__ == "__main__":
    lines = compile_to_ptx(Path(sys.argv[1]), Path(sys.argv[2])).splitlines()
    print("\n".join(line.rstrip() for line in lines if line.strip()))
