"""`python -m gpu_platform.overrides FOLDER` regenerates the shipped index of each packaged chart in a folder."""

import argparse
from pathlib import Path

from gpu_platform.plan.indexing import reader
from gpu_platform.plan.indexing.lookup import shipped_file
from gpu_platform.plan.parts import CHARTS


def main() -> None:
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
        if (name := chart.metadata["name"]) not in CHARTS:
            print(f"{archive} is passed over, as no part has the chart {name}.")
            continue
        target = shipped_file(name, chart.metadata["version"])
        target.parent.mkdir(exist_ok=True)
        target.write_text(text)
        print(target)


if __name__ == "__main__":
    main()
