"""An extension that offers one item. `item.json` holds its declared fields, and the item."""

import json

from extension import Plain

with open("item.json") as file:
    FIELDS, ITEM = json.load(file)


class OneItem(Plain):
    fields = FIELDS

    def items(self):
        return [ITEM]


OneItem().serve()
