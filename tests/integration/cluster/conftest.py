from tests.integration.faults.conftest import study  # noqa: F401
