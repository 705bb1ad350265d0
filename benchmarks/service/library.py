"""The pages, alerts and report of a whole library: 400 operators and 20,000 cases, all of which turn wrong.

python -m benchmarks.service.library
"""

import json
from concurrent.futures import ThreadPoolExecutor

from benchmarks.service.harness import Report, drain, milliseconds, new_database, p95, post, serving, workspace
from benchmarks.service.workload import Library
from stridewatch.schema.run import Run
from stridewatch_dashboards.report import report_html
from tests.service_fixtures import Project, Service

CASES, OPERATORS, READERS, READINGS = 20_000, 400, 20, 21


def audit(number):
    posted = Library(CASES).run(number)
    for position, result in enumerate(posted["results"]):
        result["case"] |= {"op": f"op_{position * OPERATORS // CASES}", "impl": "mine"}
        result["case"]["params"]["number"] = position % 2
        if number:
            result |= {"status": "incorrect", "faults": ["wrong_output"], "samples": []}
    return posted


def main():
    report, runs = Report(), [audit(number) for number in range(3)]
    with workspace() as (folder, cluster), Service(folder, env=serving(url := new_database(cluster, "a"))) as service:
        http = (project := Project(service)).http
        for posted in runs[:2]:
            post(http, json.dumps(posted).encode())
        drain(url)
        opened = [alert for alert in project.client.alerts() if alert.bad_sha == runs[1]["commit"]["sha"]]
        largest = max(opened, key=lambda alert: alert.case_count)
        report.at_most(f"alerts of one run, the largest of {largest.case_count:,} cases", len(opened), 20)
        run, series = f"/runs/{runs[1]['id']}", next(project.client.series()).id
        pages = ["", "/alerts", f"/alerts/{largest.id}", run, f"{run}?op=op_7", f"{run}/matrix", f"{run}/findings"]
        pages += [f"{run}/results", "/series", f"/series/{series}"]

        def read(page):
            return milliseconds(lambda: http.get(f"{service.url}/projects/{project.name}{page}").raise_for_status())

        report.note("the first reading of the run", read(run), "ms")
        for page in pages:
            report.at_most(page.replace(run, "/runs/ID") or "/", p95([read(page) for _ in range(READINGS)]), 300, "ms")
        with ThreadPoolExecutor(READERS + 1) as pool:
            pool.submit(post, http, json.dumps(runs[2]).encode())
            report.at_most(f"{READERS} readers during ingest", p95(list(pool.map(read, pages * 8))), 400, "ms")
    report.at_most("the report", len(report_html(Run.model_validate(runs[1])).encode()) / 1e6, 10, "MB")
    report.close()


if __name__ == "__main__":
    main()
