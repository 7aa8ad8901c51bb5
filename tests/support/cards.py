"""Adding up a points score as its user would: from the printed page, or from the JSON."""

import html
import re

import pandas as pd


def rows_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def total_of(points, row):
    """Each value must fall in exactly one band."""
    total = 0
    for own in points:
        value = row[own["feature"]]
        (band,) = [band for band in own["bands"] if _holds(band, value)]
        total += band["points"]
    return total


def _holds(band, value):
    if pd.isna(value) or "missing" in band:
        return pd.isna(value) and "missing" in band
    if "levels" in band:
        return value in band["levels"]
    return (band["low"] is None or band["low"] <= value) and (band["high"] is None or value < band["high"])


class PrintedCard:
    def __init__(self, page):
        self.features = {
            html.unescape(name): [
                (html.unescape(label), int(points))
                for label, points in re.findall(r"<span>(.*?)</span> <b>(\d)</b>", cells)
            ]
            for name, cells in re.findall(
                r'<th scope="row">([^<]*?)(?: <small>[^<]*</small>)?</th>\n(.*?)</tr>', page, re.DOTALL
            )
        }
        self.risks = {
            int(total): html.unescape(risk)
            for total, risk in re.findall(r'<th scope="row">(\d+)</th><td>(.*?)</td>', page)
        }

    def risk(self, row):
        total = 0
        for name, bands in self.features.items():
            (points,) = [points for label, points in bands if _describes(label, row[name])]
            total += points
        return self.risks[total]


def _describes(label, value):
    if value is None or label == "missing":
        return value is None and label == "missing"
    if isinstance(value, str):
        return value in re.split(", | or ", label)
    numbers = [float(one.replace("−", "-").replace(",", "")) for one in re.findall(r"−?[\d,.]+", label)]
    if label.startswith("under"):
        return value < numbers[0]
    if label.endswith("or more"):
        return value >= numbers[0]
    return numbers[0] <= value < numbers[1] if " to under " in label else value == numbers[0]
