use amdocl_abi::options::{ApiCall, Language, Macro, Options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn build(text: &str) -> Options {
    Options::parse(text, ApiCall::Build).unwrap()
}

fn define(text: &str) -> Macro {
    Macro::Define(text.as_bytes().to_vec().into())
}

#[test]
fn macros_keep_their_order_and_their_text() {
    let options = build("-DA -D B=2\n\t-UA -D S(x)=#x -DEND='\\n' -DT=\\\"a\\\" -D\"U=unsigned int\" -D 'V=a b'");
    let undefine = Macro::Undefine(b"A".to_vec().into());
    let rest = ["S(x)=#x", "END='\\n'", "T=\"a\"", "U=unsigned int", "V=a b"].map(define);
    assert_eq!(options.macros, [&[define("A"), define("B=2"), undefine], &rest[..]].concat());
}

#[test]
fn folders_may_be_quoted_in_every_usual_way() {
    let text = b"-I\"a b\" -I \"c d\" \"-Ie f\" -I'g h' -Ii\\ j -I/home/o'hara -I caf\xe9 -I \"\"";
    let folders = Options::parse(text, ApiCall::Compile).unwrap().include_folders;
    let expected: [&[u8]; 8] = [b"a b", b"c d", b"e f", b"g h", b"i j", b"/home/o'hara", b"caf\xe9", b""];
    assert_eq!(folders.iter().map(|folder| &folder[..]).collect::<Vec<_>>(), expected);
}

#[test]
fn relaxed_maths_implies_what_the_specification_says() {
    let fast = build("-cl-fast-relaxed-math").math;
    assert!(fast.finite_only && fast.unsafe_optimizations && fast.no_signed_zeros && fast.mad);
    let unsafe_only = build("-cl-unsafe-math-optimizations").math;
    assert!(unsafe_only.mad && unsafe_only.no_signed_zeros && !unsafe_only.finite_only && !unsafe_only.fast_relaxed);
}

#[test]
fn the_last_language_wins() {
    assert_eq!(build("").language, None);
    assert_eq!(build("-cl-std=CL1.1 -cl-std=CL3.1").language, Some(Language::C(310)));
    assert_eq!(build("-cl-std=CLC++2021").language, Some(Language::Cxx(202100)));
}

#[test]
fn deprecated_options_change_nothing() {
    assert_eq!(build("-cl-kernel-arg-info -cl-no-subgroup-ifp -O3"), Options::default());
    assert!(build("-cl-strict-aliasing").strict_aliasing);
    assert_eq!(build("-cl-strict-aliasing -fno-strict-aliasing"), Options::default());
}

#[test]
fn each_step_takes_its_own_options() {
    let library = Options::parse("-create-library -enable-link-options -cl-no-signed-zeroes", ApiCall::Link).unwrap();
    assert!(library.create_library && library.enable_link_options && library.math.no_signed_zeros);
    assert!(Options::parse("-enable-link-options", ApiCall::Link).is_err());
    assert!(Options::parse("-DA", ApiCall::Link).is_err());
    assert!(Options::parse("-create-library", ApiCall::Compile).is_err());
}

#[test]
fn a_bad_option_is_named() {
    let reaching_out = ["-load", "-fplugin=x.so", "-Xclang", "-mllvm", "-o", "-MF", "@file", "-Wp,-MD,x", "-Wl,x"];
    for option in reaching_out.into_iter().chain(["-cl-std=CL9.9", "-D", "-I", "stray"]) {
        assert!(Options::parse(option, ApiCall::Build).unwrap_err().contains(option), "{option}");
    }
    assert!(Options::parse("-I \"open", ApiCall::Build).unwrap_err().contains("never closed"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn quoting_carries_any_folder(folder in prop::collection::vec(1u8.., 0..20)) {
        let escaped = folder.iter().flat_map(|&byte| b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
        let text = [b"-I \"".to_vec(), escaped.collect(), b"\"".to_vec()].concat();
        prop_assert_eq!(&Options::parse(text, ApiCall::Build).unwrap().include_folders[0][..], folder);
    }

    #[test]
    fn noise_gives_options_or_a_reason(
        pieces in prop::collection::vec(
            prop::sample::select(vec!["-", "-D", "-I", "-W", "-x", "-cl-std=", " ", " ", "\"", "'", "\\", "é", "a", ",", "\0"]),
            0..12,
        )
    ) {
        match Options::parse(pieces.concat(), ApiCall::Build) {
            Ok(options) => prop_assert!(options.warnings.iter().all(|name| !name.contains([',', ' ', '\0']))),
            Err(reason) => prop_assert!(!reason.is_empty()),
        }
    }
}
