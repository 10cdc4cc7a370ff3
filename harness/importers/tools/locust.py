"""Locust's `_stats.csv`: one row for each endpoint, with times in milliseconds."""

from harness.importers.base import Benchmark, Source
from harness.importers.sheet import is_footer, read_sheet

FORMAT, TITLE = "locust", "Locust"
COUNTS = ("Request Count", "Failure Count", "Requests/s")
TIMES = {"Median Response Time": "request_s", "Average Response Time": "mean_request_s"}
TIMES |= {f"{n}%": f"p{n}_request_s" for n in (90, 95, 99)}


def read(source: Source) -> list[Benchmark] | None:
    sheet = None if source.documents else read_sheet(source.path, source.text, COUNTS.__contains__)
    if not sheet or not {"Name", *COUNTS, "Median Response Time"} <= set(sheet.header):
        return None
    benchmarks = []
    for line, cells in (row for row in sheet.rows if not is_footer(row[1])):
        row = dict(zip(sheet.header, cells, strict=True))
        total, failed, rate = (sheet.number(line, row[name]) or 0 for name in COUNTS)
        benchmark = Benchmark(name=f"{row.get('Type', '')} {row['Name']}".strip())
        benchmark.counts = {"completed": total - failed, "failed": failed}
        if total <= failed:
            benchmark.error = "no request completed"
        else:
            times = {name: sheet.number(line, row.get(heading, "")) for heading, name in TIMES.items()}
            benchmark.metrics = {name: time / 1000 for name, time in times.items() if time}
            benchmark.metrics["requests_per_s"] = rate * (1 - failed / total)
            benchmark.notes = ["Locust's response times include those of failed requests."] * bool(failed)
        benchmarks.append(benchmark)
    return benchmarks
