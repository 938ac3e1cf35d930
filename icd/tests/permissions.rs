//! The doctor's judgement of modes. It asks who can use the driver only of a copy that is registered in `/etc`.

#[path = "../src/permissions.rs"]
mod permissions;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_file_and_the_folders_above_it_count() {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let file = folder.path().join("file");
    fs::write(&file, "").unwrap();
    for (folder_mode, file_mode, is_usable, is_protected) in [
        (0o755, 0o644, true, true),
        (0o711, 0o755, true, true),
        (0o750, 0o644, false, true),
        (0o755, 0o640, false, true),
        (0o755, 0o744, false, true),
        (0o755, 0o666, true, false),
        (0o777, 0o644, true, false),
        (0o1777, 0o644, true, true),
    ] {
        fs::set_permissions(&folder, Permissions::from_mode(folder_mode)).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(file_mode)).unwrap();
        let found = (permissions::usable_by_all(&file).is_ok(), permissions::protected(&file).is_ok());
        assert_eq!(found, (is_usable, is_protected), "{folder_mode:o} {file_mode:o}");
    }
}
