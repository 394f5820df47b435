"""Pictures in MCP results."""

import json
from pathlib import Path

import pytest

from formatters.yaml_view.images import first_images, has_image

SAMPLE = Path(__file__).parents[2] / "samples" / "mcp-everything-image.json"


def image(data, media_type="image/png"):
    return {"type": "image", "data": data, "mimeType": media_type}


def test_a_real_image_block_is_decoded():
    result = {"output": json.loads(SAMPLE.read_text())}
    ((data, media_type),) = first_images(result)
    assert has_image(result)
    assert (data[:4], media_type) == (b"\x89PNG", "image/png")


def test_broken_images_are_passed_over_and_the_limit_holds():
    blocks = [image("not base64!"), image("é"), image("YQ"), image("Yg=="), image("Yw==")]
    assert first_images(blocks, limit=2) == [(b"a", "image/png"), (b"b", "image/png")]


def test_an_image_is_found_beside_a_long_list():
    assert has_image({"rows": [{"a": 1}] * 100_000, "content": [image("YQ==")]})


@pytest.mark.parametrize("value", [None, "YQ==", image(""), image(5), image("YQ==", "audio/wav")])
def test_other_values_have_no_image(value):
    assert not has_image(value)
    assert first_images(value) == []


def test_the_search_ends_on_a_cycle():
    value = []
    value.append(value)
    assert not has_image(value)
