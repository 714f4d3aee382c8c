//! The bodies of the fuzz targets. Each panics on an input that breaks a contract.
//!
//! `cargo test` runs them on seeded inputs, and on those in `kept/`. See docs/testing.md.

mod dice;
mod free_count;
mod machine;

pub mod breakpoint;
pub mod freelist;
pub mod function_table;
pub mod recorder;
pub mod xol;

#[cfg(feature = "parsers")]
pub mod c_file;
#[cfg(feature = "parsers")]
pub mod capture;
#[cfg(feature = "parsers")]
pub mod litmus;
#[cfg(feature = "parsers")]
pub mod replay_token;

/// Makes a program of a body: a fuzzer under cargo-fuzz, and otherwise one that runs it on each
/// file that it is given.
#[macro_export]
macro_rules! target {
    ($body:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::$body::play(bytes));

        #[cfg(not(fuzzing))]
        fn main() {
            for file in std::env::args_os().skip(1) {
                $crate::replay(file.as_ref(), $crate::$body::play);
            }
        }
    };
}

/// Runs a body on a file.
pub fn replay(file: &std::path::Path, play: fn(&[u8])) {
    println!("{}", file.display());
    play(&std::fs::read(file).expect("the input cannot be read"));
}

#[cfg(test)]
mod keeps_its_contract_on_seeded_and_kept_inputs {
    use std::path::Path;

    fn run(name: &str, play: fn(&[u8]), inputs: u64) {
        let kept = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("kept")
            .join(name);
        for file in kept.read_dir().into_iter().flatten() {
            crate::replay(&file.unwrap().path(), play);
        }
        for seed in 0..inputs {
            println!("seed {seed}");
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = vec![0; random.usize(..1500)];
            random.fill(&mut bytes);
            play(&bytes);
        }
    }

    macro_rules! tests {
        ($($name:ident: $inputs:expr),*) => {$(
            #[test]
            fn $name() {
                run(stringify!($name), crate::$name::play, $inputs);
            }
        )*};
    }

    tests!(freelist: 50, xol: 50, breakpoint: 50, function_table: 50, recorder: 100);
    #[cfg(feature = "parsers")]
    tests!(capture: 100, replay_token: 100, c_file: 6, litmus: 300);
}
