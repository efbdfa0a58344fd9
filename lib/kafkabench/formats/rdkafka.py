"""The table that `rdkafka_performance -u` prints. Its counts are cumulative, and its MB is 10^6 bytes."""

import re

from kafkabench.formats.tool_run import ToolRun
from kafkabench.store.records import Client
from kafkabench.study.values import MIB

_HEADER = re.compile(r"\|\s*elapsed\s*\|\s*msgs\s*\|\s*bytes\s*\|.*")
_ROW = re.compile(r"(?:\|\s*-?\d{1,18}(?:[.,]\d+)?\s*){5,}$")
_ANNOUNCED = re.compile(r"% Sending (\d{1,18}) messages")


class RdkafkaTable:
    def __init__(self) -> None:
        self.columns: list[str] = []
        self.run: ToolRun | None = None
        self.row: dict[str, float] = {}
        self.announced = 0

    def read(self, line: str) -> ToolRun | None:
        """The earlier run, if this line begins another."""
        ended = None
        if match := _ANNOUNCED.search(line):
            ended, self.announced = self.close(), int(match[1])
        elif match := _HEADER.search(line):
            self.columns = [name.strip() for name in match[0].split("|")[1:]]
        elif self.columns and (match := _ROW.search(line.rstrip())):
            values = [float(text.replace(",", ".")) for text in match[0].split("|")[1:]]
            if len(values) != len(self.columns):
                return None
            row = dict(zip(self.columns, values, strict=True))
            if row["elapsed"] < self.row.get("elapsed", 0):
                ended = self.close()
            self.run = self.run or ToolRun("producer" if "dr" in row else "consumer")
            if (seconds := (row["elapsed"] - self.row.get("elapsed", 0)) / 1000) > 0:
                self.run.add_window(max(_done(row) - _done(self.row), 0), seconds)
            self.row = row
        return ended

    def close(self) -> ToolRun | None:
        run, row, announced = self.run, self.row, self.announced
        self.run, self.row, self.announced = None, {}, 0
        if run and row["elapsed"] > 0 and row["msgs"] > 0:
            done = _done(row)
            rate = done / row["elapsed"] * 1000
            run.totals = Client(
                name="", records=done, records_per_s=rate, mib_per_s=rate * row["bytes"] / row["msgs"] / MIB
            )
            # tx_err counts a full queue, which is only back-pressure.
            if errors := row.get("dr_err") or row.get("rx_err"):
                run.error = f"it counted {errors:,.0f} errors"
            elif done < (wanted := max(announced, row["msgs"])):
                run.error = f"it stopped with {done:,} of {wanted:,.0f} records delivered"
        return run


def _done(row: dict[str, float]) -> int:
    return int(row.get("dr", row.get("msgs", 0)))
