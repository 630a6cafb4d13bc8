"""From a corpus on disk to the recordings table."""
