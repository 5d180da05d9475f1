"""The `init` command."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from walkfold.commands.console import say
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import to_ts
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.screening import screen
from walkfold.ingest.sources import fetch
from walkfold.ingest.starter import starter
from walkfold.storage.runs import now


def write_starter(
    sources: Sequence[str], name: str | None, output: Path | None, options: ReadOptions
) -> None:
    documents = [document for source in sources for document in fetch(source, Path.cwd())]
    reading = screen(read(documents, options), None, to_ts(now()))
    if reading.undelivered:
        causes = "; ".join(f"{symbol}: {cause}" for symbol, cause in reading.undelivered.items())
        raise WalkfoldError(f"No bars came for {causes}. Check the symbols, or try later.")
    bars = reading.bars
    stem = Path(documents[0].name).name.partition(".")[0] if len(documents) == 1 else "prices"
    name = name or (output and output.stem) or stem or "prices"
    output = output or Path(re.sub(r"[^\w-]+", "_", name).strip("_-") or "prices").with_suffix(
        ".toml"
    )
    if output.exists():
        raise WalkfoldError(f"{output} exists already. Name another file with --output.")
    # The experiment finds its paths relative to its own folder.
    found = [
        source
        if re.match(r"\w+:|[/~]", source)
        else os.path.relpath(source, output.resolve().parent)
        for source in sources
    ]
    output.write_text(starter(name, found, options, bars), encoding="utf-8")
    say(f"Wrote {output} for {len(bars):,} bars. Next: walkfold run {output}")
