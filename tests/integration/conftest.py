from tests.unit.inference.conftest import folder, routed  # noqa: F401
