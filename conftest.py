"""Give the kernels that nbval starts the same environment as those that execute the book."""

import os
import tempfile

from tools.chapters import get_kernel_environment


def pytest_configure(config):
    """Set the variables that each kernel inherits."""
    temp_directory = tempfile.TemporaryDirectory()
    config.add_cleanup(temp_directory.cleanup)
    os.environ.update(get_kernel_environment(), IPYTHONDIR=temp_directory.name)
