//! What a test may say, and how its answer is written.

use crate::{answer, states, text};

const PUBLISH: &str = r#"C publish
(* A remark, (* another in it *), and a READ_ONCE(*x) { *)
"A title"
Generator=none
{
	int old = -1;
	int *head = &old; (* No longer in use at the end. *)
	atomic_t count = ATOMIC_INIT(2);
	0:r9 = 5;
}

P0(int **head, int *new)
{
	*new = r9; // A plain store.
	rcu_assign_pointer(*head, new);
}

P1(int **head, atomic_t *count)
{
	int *r1, r2 = 0; /* Two
			    registers. */

	r1 = (int *)rcu_dereference(*(volatile int **)head);
	r2 = READ_ONCE(*r1);
	atomic_dec(count);
}

locations [count; 1:r2;]
exists (1:r1=new /\ ~(1:r2=5 \/ [head]!=new)) (* The end. *)
"#;

#[test]
fn the_answer_is_in_the_form_that_herd7_prints() {
    let expected = r"Test publish Allowed
States 2
1:r1=new; 1:r2=5; [count]=1; [head]=new;
1:r1=old; 1:r2=-1; [count]=1; [head]=new;
No
Witnesses
Positive: 0 Negative: 2
Condition exists (1:r1=new /\ not (1:r2=5 \/ not ([head]=new)))
Observation publish Never 0 2
";
    assert_eq!(answer(PUBLISH), expected);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", PUBLISH.replace('\n', "\r\n"));
    assert_eq!(answer(&saved), answer(PUBLISH));
}

#[test]
fn each_quantifier_has_its_own_verdict() {
    let bodies = ["WRITE_ONCE(*x, 1);", "WRITE_ONCE(*x, 2);"];
    for (clause, kind, verdict, counts, observation) in [
        (
            "exists x=1",
            "Allowed",
            "Ok",
            "1 Negative: 1",
            "Sometimes 1 1",
        ),
        (
            "~exists x=3",
            "Forbidden",
            "Ok",
            "2 Negative: 0",
            "Never 0 2",
        ),
        (
            "~exists x=1",
            "Forbidden",
            "No",
            "1 Negative: 1",
            "Sometimes 1 1",
        ),
        (
            "forall x=1",
            "Required",
            "No",
            "1 Negative: 1",
            "Sometimes 1 1",
        ),
        (
            "filter x=1 forall x=1",
            "Required",
            "Ok",
            "1 Negative: 0",
            "Always 1 0",
        ),
        ("", "Required", "Ok", "2 Negative: 0", "Always 2 0"),
    ] {
        let answer = answer(&text("", &bodies, clause));
        let middle = format!("\n{verdict}\nWitnesses\nPositive: {counts}\n");
        assert!(
            answer.starts_with(&format!("Test t {kind}\n"))
                && answer.contains(&middle)
                && answer.ends_with(&format!("Observation t {observation}\n")),
            "{clause}\n{answer}"
        );
    }
}

#[test]
fn each_expression_has_the_value_and_the_effect_that_it_has_in_the_kernel() {
    for (expression, result, stored) in [
        ("1 + 2 * 3 - 8 / -4", 9, 6),
        ("1 | 6 ^ 3 & 2 == 2", 7, 6),
        ("(1 < 2) + (2 <= 1) + !0 + (x != y)", 3, 6),
        ("0x7fffffff + 1", i32::MIN, 6),
        ("*x + READ_ONCE(*y)", 6, 6),
        ("atomic_xchg(x, 9)", 6, 9),
        ("cmpxchg_acquire(x, 6, 9)", 6, 9),
        ("atomic_cmpxchg(x, 5, 9)", 6, 6),
        ("atomic_sub_return(4, x)", 2, 2),
        ("atomic_inc_return_relaxed(x)", 7, 7),
        ("atomic_fetch_dec_release(x)", 6, 5),
        ("atomic_fetch_andnot(3, x)", 6, 4),
        ("atomic_fetch_xor(3, x)", 6, 5),
        ("atomic_sub_and_test(6, x)", 1, 0),
        ("atomic_dec_and_test(x)", 0, 5),
        ("atomic_add_negative(-7, x)", 1, -1),
        ("atomic_add_unless(x, 2, 5)", 1, 8),
        ("atomic_add_unless(x, 2, 6)", 0, 6),
    ] {
        let found = states(
            "x=6",
            &[&format!("r0 = {expression};")],
            "locations [0:r0; x]",
        );
        assert_eq!(
            found,
            [format!("0:r0={result}; [x]={stored};")],
            "{expression}"
        );
    }
}

#[test]
fn an_else_belongs_to_the_nearest_if() {
    let body = "r0 = READ_ONCE(*x); if (r0) if (r0 == 1) r1 = 10; else { r1 = 20; } r1 = r1 + 1;";
    let writer = "WRITE_ONCE(*x, 1); WRITE_ONCE(*x, 2);";
    let found = states("", &[body, writer], "locations [0:r1]");
    assert_eq!(found, ["0:r1=1;", "0:r1=11;", "0:r1=21;"]);
}
