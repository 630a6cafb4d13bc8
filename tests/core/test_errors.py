from avdd.core.errors import format_root_cause


def test_the_root_cause_is_the_innermost_exception():
    try:
        try:
            raise OverflowError("timeout is too large.\nSecond line")
        except OverflowError as cause:
            raise OSError("pytorch_model.bin is missing") from cause
    except OSError as error:
        assert format_root_cause(error) == "OverflowError: timeout is too large"
