from tests.tiny_runs import interrupt_at, start_tiny_run
from workshop_utils.training import describe_result, describe_run


def test_run_is_described_as_new_resuming_or_complete(verse):
    run = start_tiny_run(verse, "fast", max_steps=5, out="mine")
    assert describe_run(run).endswith("in fp32, for 20 steps.")
    interrupt_at(run, 7)
    assert describe_run(run).endswith("resuming from step 7.")
    assert describe_result(run).startswith("Interrupted at step 7")
    run.finish()
    assert "loaded, not trained again" in describe_run(run)
    assert describe_result(run).endswith("Saved in mine")
    assert "allowed" not in describe_result(run)
