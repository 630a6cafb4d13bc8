import logging
import threading

from avdd.experiment.planning.snakemake_tuning import cancel_timers, shorten_console_log


def test_the_console_shows_ten_progress_lines_and_a_users_failure(capsys):
    logger, handler = logging.Logger("snakemake"), logging.StreamHandler()
    handler.name = "DefaultStreamHandler"
    logger.addHandler(handler)
    shorten_console_log(logger, ["train_fold"])
    for done in range(1, 151):
        logger.warning("Select jobs to execute...")
        logger.warning("rule", extra={"event": "job_info", "rule_msg": None})
        logger.warning(done, extra={"event": "progress", "done": done, "total": 150})
    for name in ("train_fold", "mine"):
        logger.warning(name, extra={"event": "job_error", "rule_name": name})
    assert capsys.readouterr().err.split() == [*map(str, range(15, 151, 15)), "mine"]


def test_pending_timers_are_cancelled():
    timer = threading.Timer(600, print)
    timer.start()
    cancel_timers()
    timer.join(10)
    assert not timer.is_alive()
