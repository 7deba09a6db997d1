"""Implements the client's file system methods."""

from pathlib import Path


def serve_files(session, buffers=None):
    """Handles reads and writes like an editor whose open files are `buffers`, a dict of texts by path.

    Other files are read from disk. Returns a list that receives the old and new text of each write.
    """
    buffers = buffers or {}
    writes = []

    def read_text_file(params):
        path = Path(params["path"])
        return {"result": {"content": buffers[path] if path in buffers else path.read_text()}}

    def write_text_file(params):
        path, content = Path(params["path"]), params["content"]
        writes.append((path.read_text(), content))
        if path in buffers:
            buffers[path] = content
        path.write_text(content)
        return {"result": {}}

    session.agent.request_handlers["fs/read_text_file"] = read_text_file
    session.agent.request_handlers["fs/write_text_file"] = write_text_file
    return writes
