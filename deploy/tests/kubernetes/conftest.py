import pytest
from cluster import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster.start(tmp_path_factory.mktemp("cluster")) as started:
        yield started
