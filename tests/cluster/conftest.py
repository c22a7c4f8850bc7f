from tests.faults.conftest import study  # noqa: F401
