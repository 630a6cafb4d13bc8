"""Forward passes of the speech encoders. They import nothing else from avdd but its errors."""
