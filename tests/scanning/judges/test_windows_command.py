from acmctl.scanning.judges.command import split_command


def test_a_windows_path_keeps_its_backslashes():
    command = r""""C:\Program Files\judge.exe" \\nas\share\ask.py .\a#1.toml --tools '' D:\models\ """
    words = [r"C:\Program Files\judge.exe", r"\\nas\share\ask.py", r".\a#1.toml", "--tools", "", "D:\\models\\"]
    assert split_command(command, windows=True) == words


def test_elsewhere_a_backslash_escapes():
    assert split_command(r"my\ judge \"x", windows=False) == ["my judge", '"x']
