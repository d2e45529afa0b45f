"""The command and the files, as a user meets them."""

import csv

from click.testing import CliRunner

from softac.cli.main import main


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def metrics(folder):
    return read_csv(folder / "metrics.csv")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
