from pathlib import Path

from .conftest import put_columns, start_server, upload_files, wait_until


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_job_ends_with_killed_server_and_is_interrupted_after_restart(cli, tmp_path, unseen):
    with start_server(tmp_path / "app") as server:
        result = cli("app", server.directory, "--port", "0", "--no-browser")
        assert (result.returncode, "already running" in result.stderr) == (2, True)
        for _ in range(2):
            project = put_columns(server.client, upload_files(server.client, {"a.csv": unseen.write_csv()})).json()
            server.client.post(f"projects/{project['id']}/job", json={"kind": "analyse"}).raise_for_status()
        first_pid = wait_until(server.find_job_pid)
        assert [row["status"] for row in server.client.get("projects").json()] == ["queued", "running"]
        server.client.delete("projects/1").raise_for_status()
        assert not is_running(first_pid)
        second_pid = wait_until(server.find_job_pid)
        server.process.kill()
        wait_until(lambda: not is_running(second_pid))
    assert not (server.directory / "projects" / "1").exists()
    with start_server(server.directory) as server:
        assert [row["status"] for row in server.client.get("projects").json()] == ["interrupted"]
