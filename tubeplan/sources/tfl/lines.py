"""TfL's lines, by the ids that its API uses."""

from tubeplan.timetable.records import Line

RAIL = "national-rail"
LINES = [
    Line("bakerloo", "Bakerloo", "tube", "#b26300"),
    Line("central", "Central", "tube", "#dc241f"),
    Line("circle", "Circle", "tube", "#ffc80a"),
    Line("district", "District", "tube", "#007d32"),
    Line("hammersmith-city", "Hammersmith & City", "tube", "#f589a6", ["H&C"]),
    Line("jubilee", "Jubilee", "tube", "#838d93"),
    Line("metropolitan", "Metropolitan", "tube", "#9b0058"),
    Line("northern", "Northern", "tube", "#000000"),
    Line("piccadilly", "Piccadilly", "tube", "#0019a8"),
    Line("victoria", "Victoria", "tube", "#039be5"),
    Line("waterloo-city", "Waterloo & City", "tube", "#76d0bd", ["W&C"]),
    Line("dlr", "DLR", "dlr", "#00afad"),
    Line("elizabeth", "Elizabeth", "elizabeth", "#60399e", ["Crossrail"]),
    Line("liberty", "Liberty", "overground", "#5d6061"),
    Line("lioness", "Lioness", "overground", "#faa61a"),
    Line("mildmay", "Mildmay", "overground", "#0077ad"),
    Line("suffragette", "Suffragette", "overground", "#5bbd72"),
    Line("weaver", "Weaver", "overground", "#823a62"),
    Line("windrush", "Windrush", "overground", "#ed1b00"),
    Line("tram", "Tram", "tram", "#5fb526"),
    Line(RAIL, "National Rail", "rail", "#3b5f8a"),
    Line("thameslink", "Thameslink", "rail", "#d693c2"),
    Line("heathrow-express", "Heathrow Express", "rail", "#532e63"),
    Line("southeastern-high-speed", "Southeastern High Speed", "rail", "#1e1e50"),
]
RAIL_LINES = {line.id for line in LINES if line.mode == "rail"}
PREMIUM_LINES = {"heathrow-express", "southeastern-high-speed"}  # their fares are higher
LINE_INDEX = {line.id: index for index, line in enumerate(LINES)}
TIMETABLED_LINES = [line.id for line in LINES if line.mode in ("tube", "dlr")]
SEQUENCED_LINES = [line.id for line in LINES if line.mode not in ("tram", "rail")]
