import io

from rich.console import Console

from stridewatch.schema.run import Run
from stridewatch_runners.commands.table import print_results
from tests.builders import result, run


def test_the_tables_take_half_a_screen_unless_all_are_asked_for():
    many = Run.model_validate(run([result(n=n, layout=f"x=padded:{pad}") for n in range(50) for pad in range(4)]))
    for everything, tables in ((False, 2), (True, 50)):
        console = Console(file=io.StringIO(), width=120)
        taken = print_results(many, console, everything)
        printed = console.file.getvalue()
        assert (printed.count("index_add"), printed.count("\n")) == (tables, taken)
        assert ("48 more tables" in printed) != everything
