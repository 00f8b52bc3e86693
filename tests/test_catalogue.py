"""Known datasets, fetched from a server on loopback."""

import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recsys_core import TailscopeError
from recsys_core.datasets.catalogue import known_datasets
from recsys_core.datasets.recipe import Recipe

FLAGS = "|0|1|1" + "|0" * 16
LIKE_THE_PUBLISHERS = {
    "ml-100k": {
        "ml-100k/u.data": "1\t1\t5\t881250949\n1\t2\t3\t881250950\n2\t1\t4\t881250951\n",
        "ml-100k/u1.base": "1\t1\t5\t881250949\n" * 9,
        "ml-100k/u1.test": "1\t2\t3\t881250950\n",
        "ml-100k/u.genre": "unknown|0\nAction|1\n",
        "ml-100k/u.item": f"1|Café (1995)|01-Jan-1995||http://example.org/a{FLAGS}\n2|Up, Again (1996)|01-Jan-1996||http://example.org/b{FLAGS}\n",
        "ml-100k/u.user": "1|24|M|technician|85711\n2|53|F|other|94043\n",
    },
    "ml-1m": {
        "ml-1m/ratings.dat": "1::1::5::978300760\n1::2::3::978300761\n2::1::4::978300762\n",
        "ml-1m/movies.dat": "1::Café (1995)::Action|Adventure\n2::Up: Again (1996)::Drama\n",
        "ml-1m/users.dat": "1::F::1::10::48067\n2::M::56::16::70072\n",
    },
    "lastfm": {
        "user_artists.dat": "userID\tartistID\tweight\n1\t1\t13\n1\t2\t11\n2\t1\t90\n",
        "user_taggedartists.dat": "userID\tartistID\ttagID\n" + "1\t1\t13\n" * 20,
        "user_friends.dat": "userID\tfriendID\n1\t2\n",
        "tags.dat": "tagID\ttagValue\n1\tmetal\n",
        "artists.dat": "id\tname\turl\n1\tCafé (1995)\thttp://example.org/a\n",
    },
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Point a catalogue entry at a small stand-in for its archive."""
    folder = tmp_path / "site"
    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def publish(name, rows=3):
        with zipfile.ZipFile(folder / "data.zip", "w") as archive:
            for member, content in LIKE_THE_PUBLISHERS[name].items():
                archive.writestr(member, content.encode("cp1252"))
        changes = {
            "files": {"log": f"http://127.0.0.1:{server.server_port}/data.zip"},
            "users": 2,
            "items": 2,
            "rows": rows,
        }
        monkeypatch.setitem(known_datasets(), name, known_datasets()[name].model_copy(update=changes))
        return folder / "data.zip"

    yield publish
    server.shutdown()
    server.server_close()


def test_every_entry_has_terms_credit_and_valid_options():
    assert len(known_datasets()) == 8
    for entry in known_datasets().values():
        assert entry.terms
        assert entry.credit
        assert all(address.startswith("https://") for address in entry.files.values())
        Recipe(**entry.options)


@pytest.mark.parametrize("name", LIKE_THE_PUBLISHERS)
def test_fetch(name, publish, cli, workspace):
    publish(name)
    assert cli("fetch", name, "--json")["interactions"] == 3
    dataset = workspace.dataset(name)
    assert dataset.titles[0] == "Café (1995)"
    assert known_datasets()[name].credit in dataset.info.credit
    if name != "lastfm":
        assert list(dataset.items["categories"][0]) == ["Action", "Adventure"]
        assert "gender" in dataset.segments


def test_a_download_with_other_counts_is_refused(publish, workspace):
    publish("ml-1m", rows=4)
    with pytest.raises(TailscopeError, match="3 rows, but MovieLens 1M was published with 2 users, 2 items and 4 rows"):
        workspace.fetch("ml-1m")
    assert workspace.dataset_names() == ["demo"]


def test_without_a_download_it_says_where_to_get_the_file(publish, workspace, tmp_path):
    archive = publish("ml-1m").rename(tmp_path / "data.zip")
    folder = workspace.home / "downloads" / "ml-1m"
    with pytest.raises(TailscopeError, match="Get http://127.0.0.1.*/data.zip on a machine that is online") as error:
        workspace.fetch("ml-1m")
    assert str(folder) in str(error.value)
    archive.rename(folder / "data.zip")
    assert workspace.fetch("ml-1m").info.users == 2
