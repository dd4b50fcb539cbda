//! Misuse of the attribute gives an error that points at the place and names the fix.
//!
//! After changing a message, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn misuse_is_explained_at_compile_time() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
