//! Draws the boundary for a command that has a [`Sandbox`].

use reach_base::text::last_line;
use reach_transport::{Facts, Job, RunError};

use super::confiner::Confiner;
use super::{Boundary, CANNOT_SET_UP, Confinement, Places, Sandbox};
use crate::Machine;

impl Sandbox {
    /// A boundary that allows only what both this and `outer` do.
    pub(crate) fn within(
        &self,
        outer: Option<&Boundary>,
        facts: &Facts,
    ) -> Result<Boundary, String> {
        let confiner = Confiner::for_a_sandbox(&facts.arch, self)
            .filter(|_| facts.os == "Linux")
            .ok_or("it is not Linux on x86-64 or arm64")?;
        let own = self.writable.iter().filter(|path| outer.is_none_or(|it| it.admits(path)));
        let of_outer =
            outer.into_iter().flat_map(Boundary::everywhere).filter(|path| self.admits(path));
        let places =
            Places { writable: own.chain(of_outer).cloned().collect(), ..Places::default() };
        Ok(Boundary { confinement: Confinement::Strict, confiner, places })
    }

    /// The inner error says why `machine` can hold no sandbox.
    pub fn try_on(machine: &dyn Machine) -> Result<Result<(), String>, RunError> {
        let boundary = match Self::default().within(None, &machine.info().facts) {
            Ok(boundary) => boundary,
            Err(reason) => return Ok(Err(reason)),
        };
        let argv = [boundary.words(), vec!["true".into()]].concat();
        let job = Job { env: Vec::from_iter(boundary.variable()), ..Job::new(argv, "/") };
        let ran = machine.capture(&job, None)?;
        Ok(match ran.finished.status {
            0 => Ok(()),
            127 => Err("it has no Perl".to_owned()),
            _ => Err(last_line(&ran.stderr)
                .rsplit(CANNOT_SET_UP)
                .next()
                .unwrap_or_default()
                .to_owned()),
        })
    }
}
