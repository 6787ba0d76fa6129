"""Writes timings as the tables and the chart of the book's performance page."""

import math
import platform
import re
from collections.abc import Iterable
from html import escape
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import torch

from timing import Timing


def by_family(timings: list[Timing]) -> dict[tuple[str, str], list[Timing]]:
    """The rows of each family and peer."""
    groups: dict[tuple[str, str], list[Timing]] = {}
    for timing in timings:
        groups.setdefault((timing.family, timing.peer_name), []).append(timing)
    return groups


def _table(header: str, rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table. A column whose title ends in a colon is aligned right."""
    titles = header.split("|")
    rule = ["--:" if title.endswith(":") else "---" for title in titles]
    lines = [[title.rstrip(":") for title in titles], rule, *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"


def summary(timings: list[Timing]) -> str:
    def line(family: str, peer: str, rows: list[Timing]) -> list[object]:
        worst = min(rows, key=lambda row: row.speedup)
        return [
            family,
            peer,
            len(rows),
            f"**{_times(geometric_mean(row.speedup for row in rows))}**",
            f"{_times(worst.speedup)} ({worst.label})",
            _times(geometric_mean(row.copies for row in rows)),
        ]

    return _table(
        "Family|Peer|Rows:|Speed-up:|Worst row|Time ÷ copy:",
        (line(*key, rows) for key, rows in by_family(timings).items()),
    )


def listing(timings: Iterable[Timing]) -> str:
    def line(row: Timing) -> list[object]:
        micros = (f"{seconds * 1e6:,.1f}" for seconds in (row.peer, row.ours, row.copy))
        return [f"{row.family} {row.label}", row.peer_name, *micros, _times(row.speedup)]

    return _table("Row|Peer|Peer µs:|serrate µs:|Copy µs:|Speed-up:", map(line, timings))


def weakest(timings: list[Timing], count: int) -> str:
    return listing(sorted(timings, key=lambda row: row.speedup)[:count])


def furthest(timings: list[Timing], count: int) -> str:
    """The rows furthest from a copy, of those long enough that the call itself is not the cost."""
    long = (row for row in timings if row.ours > 20e-6)
    return listing(sorted(long, key=lambda row: -row.copies)[:count])


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{model[1] if model else platform.processor()} "
        f"({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}), "
        f"{torch.get_num_threads()} threads, {platform.system()}; torch {version('torch')}, "
        f"fbgemm-gpu-cpu {version('fbgemm-gpu-cpu')}, TorchRec {version('torchrec')}, "
        f"ONNX Runtime {version('onnxruntime')}.\n"
    )


def chart(timings: list[Timing]) -> str:
    """A dot for each row on a logarithmic axis. Text takes the colour of the page around it, or a
    grey that shows on white and on black when the file stands alone."""
    groups = by_family(timings)
    left, right, top, step = 190, 620, 34, 40
    bottom = top + step * len(groups)
    low = min(1.0, *(row.speedup for row in timings)) / 1.15
    high = max(10.0, *(row.speedup for row in timings)) * 1.15

    def x(speedup: float) -> float:
        return round(left + (right - left) * math.log(speedup / low) / math.log(high / low), 1)

    def text(at: float, y: float, anchor: str, words: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}"{style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 690 {bottom + 28}" role="img" '
        'font-family="sans-serif" font-size="14" fill="currentColor">',
        "<title>Speed-up over the peer, by family of operators</title>",
        "<style>svg:root { color: #767f8b }</style>",
        text(345, 16, "middle", "Speed-up over the peer: a dot for each row, a bar at the mean"),
    ]
    for tick in (t for t in (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500) if low <= t <= high):
        opacity = 0.8 if tick == 1 else 0.2
        parts += [
            f'<path d="M{x(tick)} {top}V{bottom}" stroke="currentColor" opacity="{opacity}"/>',
            text(x(tick), bottom + 18, "middle", f"{tick}x"),
        ]
    for index, ((family, peer), rows) in enumerate(groups.items()):
        y = top + step * index + step // 2
        mean = geometric_mean(row.speedup for row in rows)
        parts += [
            text(left - 12, y - 1, "end", family),
            text(left - 12, y + 13, "end", f"against {peer}", ' font-size="11"'),
            *(
                f'<circle cx="{x(row.speedup)}" cy="{y + (n % 5 - 2) * 4}" r="4" fill="#2f8fdd" '
                f'opacity="0.7"><title>{escape(row.label)}: {_times(row.speedup)}</title></circle>'
                for n, row in enumerate(rows)
            ),
            f'<path d="M{x(mean)} {y - 15}v30" stroke="#e8710a" stroke-width="4"/>',
            text(686, y + 5, "end", _times(mean), ' font-weight="bold"'),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _sections(**sections: str) -> str:
    """One file from which the page includes each section by name."""
    anchored = (
        f"<!-- ANCHOR: {name} -->\n{text}<!-- ANCHOR_END: {name} -->\n"
        for name, text in sections.items()
    )
    return "\n".join(["<!-- Written by `cargo xtask compare`. -->\n", *anchored])


def write(timings: list[Timing], folder: Path, *, sweep: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    common = {"machine": machine(), "summary": summary(timings), "weakest": weakest(timings, 10)}
    if sweep:
        text = _sections(**common, furthest=furthest(timings, 10))
        (folder / "sweep.txt").write_text(text, encoding="utf-8")
    else:
        text = _sections(**common, rows=listing(timings))
        (folder / "standard.txt").write_text(text, encoding="utf-8")
        (folder / "chart.svg").write_text(chart(timings), encoding="utf-8")
