"""Every format. The first importer that recognises a file reads it, so the loosest formats come last."""

from stridewatch.importers.formats import (
    asv,
    bencher,
    burn_bench,
    flaggems,
    gha_custom,
    gha_history,
    google_benchmark,
    liger,
    nvbench,
    plain_table,
    pytest_benchmark,
    triton_report,
)

IMPORTERS = (
    flaggems.IMPORTER,
    pytest_benchmark.IMPORTER,
    google_benchmark.IMPORTER,
    nvbench.IMPORTER,
    asv.IMPORTER,
    burn_bench.IMPORTER,
    gha_history.IMPORTER,
    gha_custom.IMPORTER,
    liger.IMPORTER,
    bencher.IMPORTER,
    plain_table.IMPORTER,
    triton_report.IMPORTER,
)
