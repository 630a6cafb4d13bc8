import errno

import pytest

from avdd.core.errors import exit_on_user_error, format_root_cause


def test_the_root_cause_is_the_innermost_exception():
    try:
        try:
            raise OverflowError("timeout is too large.\nSecond line")
        except OverflowError as cause:
            raise OSError("pytorch_model.bin is missing") from cause
    except OSError as error:
        assert format_root_cause(error) == "OverflowError: timeout is too large"


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_denied_file_is_named_without_a_traceback(code):
    with pytest.raises(SystemExit, match=r"scores\.csv: denied.*close it"), exit_on_user_error():
        raise OSError(code, "denied", ".scores.tmp", None, "scores.csv")
