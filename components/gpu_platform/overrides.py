"""`python -m gpu_platform.overrides FOLDER` regenerates the shipped index of each packaged chart in a folder."""

import argparse
from pathlib import Path

from gpu_platform.plan.indexing import index, reader

parser = argparse.ArgumentParser(prog="python -m gpu_platform.overrides", description=__doc__)
parser.add_argument("folder", type=Path, help="holds <name>-<version>.tgz files, as `helm pull` leaves them")
archives = sorted(parser.parse_args().folder.glob("*.tgz"))
if not archives:
    parser.error("that folder has no .tgz file")
for archive in archives:
    try:
        chart = reader.open_chart(archive)
        text = reader.index_of(chart).dumps()
    except reader.UnreadableChartError as problem:
        parser.error(str(problem))
    target = index.FOLDER / f"{chart.metadata['name']}-{chart.metadata['version']}.json"
    target.write_text(text)
    print(target)
