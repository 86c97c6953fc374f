import pytest


@pytest.fixture(autouse=True, scope="module")
def no_records_of_real_agents(tmp_path_factory):
    """A reader looks for its agent's own record, and must not find the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "CODEX_HOME"):
            patch.setenv(name, str(tmp_path_factory.getbasetemp() / "no-records"))
        yield
