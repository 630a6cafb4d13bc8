"""The `robustness` study: decisions on test speakers under changed recording conditions."""
