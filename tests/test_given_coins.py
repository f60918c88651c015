"""The field `coins`, and what /docs says, on a real service."""

import io
import json
import zipfile

import numpy as np
import pytest

from tests.helpers import SIX, csv_rows, decoded

SQUARE = {"id": 9, "outline": [[200, 200], [260, 200], [260, 260], [200, 260]]}


@pytest.fixture
def post(service, tray_png):
    def send(route, coins):
        text = coins if isinstance(coins, str) else json.dumps(coins)
        return service.post(f"/v1/{route}", files={"image": tray_png}, data={"coins": text})

    return send


def test_every_output_follows_the_given_coins(post):
    routes = ["coins", "mask", "overlay", "preview", "csv", "crops", "bundle?outputs=labels"]
    replies = [post(route, [SQUARE]) for route in routes]
    assert [reply.headers["X-Coin-Count"] for reply in replies] == ["1"] * len(routes)
    coins, mask, _, _, table, crops, bundle = (reply.content for reply in replies)
    (coin,) = json.loads(coins)["coins"]
    assert (coin["id"], coin["outline"], coin["area_px"]) == (9, SQUARE["outline"], 3600)
    assert decoded(mask)[[230, 110], [230, 110]].tolist() == [1, 0]
    assert [row["id"] for row in csv_rows(table)] == ["9"]
    assert zipfile.ZipFile(io.BytesIO(crops)).namelist() == ["coin-009.png", "coins.csv"]
    labels = decoded(zipfile.ZipFile(io.BytesIO(bundle)).read("labels.png"))
    assert np.unique(labels).tolist() == [0, 9]


def test_the_list_may_be_a_file_and_come_first(service, tray_png):
    files = [("coins", ("list.json", json.dumps([SQUARE]))), ("image", ("tray.png", tray_png))]
    (row,) = csv_rows(service.post("/v1/csv", files=files).content)
    assert (row["file"], row["id"]) == ("tray.png", "9")


def test_an_empty_list_means_no_coins_and_a_blank_field_the_found_ones(post):
    assert [post("coins", text).json()["count"] for text in ("[]", "")] == [0, len(SIX)]


@pytest.mark.parametrize(
    ("coins", "cause"),
    [
        ("[{", "JSON"),
        ({"center": [1, 2]}, "array"),
        ([{}], "outline or a center"),
        ([{"outline": [[1, 2], [3, 4]]}], "coins[0].outline"),
        ('[{"center": [NaN, 2]}]', "coins[0].center"),
        ([SQUARE, SQUARE], "id 9"),
        ([SQUARE, {"center": [5000, 5000], "diameter_px": 40}], "coins[1]"),
    ],
)
def test_a_bad_list_gets_a_422_that_names_the_cause(post, coins, cause):
    reply = post("coins", coins)
    assert reply.status_code == 422 and cause in reply.json()["detail"], reply.text


def test_two_lists_and_an_endless_one_are_refused(service, post, tray_png):
    twice = service.post("/v1/coins", files={"image": tray_png}, data={"coins": ["[]", "[]"]})
    assert twice.status_code == 422
    assert post("coins", " " * 64_000_001).status_code == 413


def test_the_currencies_are_listed_with_their_coins(service):
    euro = service.get("/v1/currencies").json()["euro"]
    assert euro["code"] == "EUR"
    assert {"name": "2 euro", "diameter_mm": 25.75, "value": 2} in euro["coins"]


def test_the_docs_describe_every_field_of_a_real_reply(service, post):
    document, reply = service.get("/openapi.json").json(), post("coins", [SQUARE]).json()
    schemas = document["components"]["schemas"]
    (example,) = schemas["CoinsReply"]["examples"]
    for name, real, shown in [
        ("CoinsReply", reply, example),
        ("CoinReply", reply["coins"][0], example["coins"][0]),
    ]:
        fields = schemas[name]["properties"]
        assert {key for key in fields if fields[key].get("description")} == set(real) >= set(shown)
    assert schemas["OptionProblem"]["properties"]["pages"]["description"]
    assert "X-Coin-Count" in document["paths"]["/v1/mask"]["post"]["responses"]["200"]["headers"]
