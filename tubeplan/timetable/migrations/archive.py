"""Network files of formats 1 and 2, which are zip archives."""

import io
import json
import zipfile
from dataclasses import replace

from tubeplan.timetable.capabilities import LONDON_CAPABILITIES
from tubeplan.timetable.migrations.format2 import migrate_format2
from tubeplan.timetable.timetable import Timetable
from tubeplan.timetable.validation import validate_timetable


def migrate_archive(content: bytes) -> Timetable:
    """Return the validated timetable in the zip `content`. Raise ValueError if it is damaged."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        document = json.loads(archive.read("network.json"))
        if document["format"] == 1:
            from tubeplan.timetable.migrations.format1 import migrate_format1

            timetable = migrate_format1(archive, document)
        elif document["format"] == 2:
            timetable = migrate_format2(archive, document)
        else:
            raise ValueError("its signature is missing")
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error
    capabilities = LONDON_CAPABILITIES if "tube" in timetable.modes else ()
    about = timetable.about._replace(capabilities=capabilities)
    timetable = replace(timetable, about=about, source_format=document["format"])
    validate_timetable(timetable)
    return timetable
