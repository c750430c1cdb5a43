import pytest
from processes import Crew


@pytest.fixture
def crew(tmp_path):
    crew = Crew(tmp_path / "store.zarr")
    yield crew
    crew.stop()
