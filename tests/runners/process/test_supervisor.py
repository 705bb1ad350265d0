from stridewatch_runners.cases.case import Call, Group
from stridewatch_runners.process.protocol import Step
from stridewatch_runners.process.supervisor import Patience


def test_an_impl_that_hung_gets_less_patience_and_no_other_does():
    patience, group = Patience(60, compile_timeout=600), Group(call=Call(operator=0, point=0, op="op"))
    step, other = Step(phase="check", impl="hangs"), Step(phase="check", impl="other", compiling=True)
    patience.took(group, step, 3)
    assert patience.limit(group, step) == 60
    patience.hung(group, step)
    assert (patience.limit(group, step), patience.limit(group, other)) == (15, 600)
