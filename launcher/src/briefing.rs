//! What the model is told of the target and the guard.

use anyhow::Result;
use reach_base::text::{one_line, printable};
use reach_broker::Executor;
use reach_broker::masking::Masking;
use reach_transport::Job;

pub(crate) const FILES_THROUGH_BASH: &str = "\
Use Bash for files:

- Read: `cat -n FILE`, or `sed -n '40,80p' FILE` for a part.
- Find and search: `find . -name '*.py'`, `grep -rn PATTERN .`
- Create or replace: `cat > FILE <<'EOF'`, the content, then `EOF`.
- Edit: `sed -i`, `patch`, or a short script, then check with `git diff` or `sed -n`.
";

/// `of_tools` is what holds for this agent alone, and `project` comes from [`workspace`].
pub(crate) fn briefing(
    executor: &Executor,
    of_tools: Vec<String>,
    project: Option<String>,
) -> Result<String> {
    let mut parts = Vec::new();
    if executor.info().target.is_some() {
        parts.extend([machine(executor), executor.ports().briefing(executor.operator_command())]);
    }
    parts.extend(of_tools);
    parts.extend(
        executor
            .is_guarded()
            .then(|| reach_guard::briefing(&executor.setup().policy, executor.gaps_at_launch())),
    );
    parts.extend(
        executor.boundary()?.map(|boundary| boundary.briefing(executor.operator_command())),
    );
    parts.extend(executor.masking().map(|_| Masking::briefing()));
    parts.extend(project);
    let text = parts.join("\n");
    Ok(executor.masking().map(|masking| masking.vault().mask_text(&text)).unwrap_or(text))
}

fn machine(executor: &Executor) -> String {
    let facts = &executor.info().facts;
    let distribution = if facts.distribution.is_empty() {
        String::new()
    } else {
        format!(", {}", facts.distribution)
    };
    let shell = match facts.shell_name() {
        "bash" => "bash",
        _ => "POSIX sh (there is no bash, so avoid bash syntax)",
    };
    format!(
        "# You are working on another machine\n\n\
         Every Bash command runs on the target, and starts in its workspace.\n\n\
         - Host: {}\n- OS: {} {} {}{distribution}\n- Shell: {shell}\n- Workspace: {}\n- Home: {}\n\n\
         Exit status 125 with a message from reach means that the connection failed. The message says \
         whether the command may have run.\n",
        facts.hostname,
        facts.os,
        facts.kernel,
        facts.arch,
        one_line(&facts.workspace.to_string_lossy()),
        one_line(&facts.home.to_string_lossy()),
    )
}

/// Its listing, and the project's instructions. Of the names in each of `instructions`, a folder's first counts.
pub(crate) fn workspace(executor: &Executor, instructions: &[&str]) -> Result<String> {
    let job =
        Job::script(include_str!("describe.sh"), instructions, &executor.info().facts.workspace);
    let described = executor.machine().capture(&job, None)?.stdout;
    let described = String::from_utf8_lossy(&described);
    let mut fields = described.split('\0');
    let mut text = "## The workspace, at launch\n\n".to_owned();
    // Indented, so that no file name can pass for an instruction of ours.
    text.extend(
        fields.next().unwrap_or_default().lines().map(|name| format!("    {}\n", one_line(name))),
    );
    while let Some((path, content)) = fields.next().zip(fields.next()) {
        text += &format!(
            "\n## From {} on the target\n\n{}\n",
            one_line(path),
            printable(&content.replace("\r\n", "\n"))
        );
    }
    Ok(text)
}
