"""Reads a pprof file, and holds it to the rules by which Pyroscope and Parca refuse one."""
import collections
import gzip
import time


def varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    """The values of each field of a message, by number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    return found


def packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


def single(message, number):
    return (message[number] or [0])[-1]


class Pprof:
    def __init__(self, body):
        self.unpacked = gzip.decompress(body)
        self.fields = top = fields(self.unpacked)
        self.strings = [text.decode() for text in top[6]]
        self.types = [self.pair(each) for each in top[1]]
        self.period_type = self.pair(single(top, 11))
        self.time_ns, self.duration_ns = single(top, 9), single(top, 10)
        self.samples = [(packed(sample[1][0]), packed(sample[2][0]),
                         dict(self.pair(label) for label in sample[3]))
                        for sample in map(fields, top[2])]

    def pair(self, data):
        message = fields(data)
        return self.strings[single(message, 1)], self.strings[single(message, 2)]

    def total(self, name, span=None):
        """The sum of a sample type, or 0 if the profile lacks it."""
        return sum(values[index] for index, (each, _) in enumerate(self.types) if each == name
                   for _, values, labels in self.samples if span in (None, labels.get("span")))

    def check_for_pyroscope(self, other_labels=0):
        assert self.types[:4] == [("alloc_objects", "count"), ("alloc_space", "bytes"),
                                  ("inuse_objects", "count"), ("inuse_space", "bytes")]
        assert self.period_type == ("space", "bytes")
        assert len(self.samples) <= 16000 and len(self.unpacked) <= 2 << 20
        assert abs(time.time() - self.time_ns / 1e9) < 3600
        for _, _, labels in self.samples:
            assert len(labels) + other_labels <= 30
            assert all(len(value.encode()) <= 2048 for value in labels.values())

    def check_for_parca(self):
        assert self.strings[0] == ""
        mappings, locations, functions = ([fields(each) for each in self.fields[number]]
                                          for number in (3, 4, 5))
        for table in mappings, locations, functions:
            assert [single(entry, 1) for entry in table] == list(range(1, len(table) + 1))
        for location in locations:
            assert single(location, 2) <= len(mappings)
            assert all(1 <= single(fields(line), 1) <= len(functions) for line in location[4])
        for stack, values, _ in self.samples:
            assert len(values) == len(self.types)
            assert 1 <= min(stack) <= max(stack) <= len(locations)
        assert self.duration_ns == 0 or not any(name.startswith("inuse") for name, _ in self.types)
