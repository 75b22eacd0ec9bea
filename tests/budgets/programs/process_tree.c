/* Acts out a tree of processes: process_tree DYNAMIC_BUILD STATIC_BUILD NODE.
 *
 * A node is "[", four letters, its children and "]". The letters say how it is started, how it is
 * collected, whether it loses 4 MB ("P") and how it ends. test_evidence.py names them. */
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START = 1, COLLECT, PLANT, END, CHILDREN };

static char *dynamic_build, *static_build, *no_variables[] = {NULL};
static void *volatile block;

static _Noreturn void act(char *node);

static char *after(char *node)
{
    for (int depth = 0; (depth += (*node == '[') - (*node == ']')) > 0;)
        node++;
    return node + 1;
}

static void collect(char how, pid_t pid)
{
    siginfo_t ended;
    if (how == 'w')
        waitpid(pid, NULL, 0);
    if (how == 'i' && waitid(P_PID, pid, &ended, WEXITED | WNOWAIT) == 0)
        waitid(P_PID, pid, &ended, WEXITED);
    if (how == 'r')
        syscall(SYS_wait4, pid, NULL, 0, NULL);
}

/* As Go's runtime does it, with no call that the shim could hook. */
static pid_t spawn_raw(char **command, char **variables)
{
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        syscall(SYS_execve, command[0], command, variables);
    return pid;
}

static pid_t spawn(char **command, char **variables)
{
    pid_t pid = -1;
    posix_spawn(&pid, "/no/such/program", NULL, NULL, command, variables);
    posix_spawn(&pid, command[0], NULL, NULL, command, variables);
    return pid;
}

static pid_t spawn_with_own_profile(char **command)
{
    char *variables[1024] = {"HEAPPROF_OUT=other.%p.sqlite"};
    for (size_t i = 0; i < 1022 && environ[i] != NULL; i++)
        variables[i + 1] = environ[i];
    return spawn(command, variables);
}

static pid_t spawn_by_vfork(char **command)
{
    pid_t pid = vfork();
    if (pid == 0)
        _exit(0);
    waitpid(pid, NULL, 0);
    if ((pid = vfork()) == 0) {
        execv("/no/such/program", command);
        execv(command[0], command);
        _exit(127);
    }
    return pid;
}

static pid_t fork_as(char how, char *node, char **command)
{
    pid_t pid = how == 'r' ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
    if (pid != 0)
        return pid;
    if (how == 'e')
        execvp(command[0], command);
    if (how == 'd' && daemon(1, 1) != 0)
        abort();
    act(node);
}

static void run_shell(char how, char *node)
{
    char line[8192], **kept = environ;
    snprintf(line, sizeof line, "exec '%s' '%s' '%s' '%s'", dynamic_build, dynamic_build,
             static_build, node);
    environ = how == 'Y' ? no_variables : environ;
    if ((how == 'p' ? pclose(popen(line, "w")) : system(line)) == -1)
        abort();
    environ = kept;
}

static void start(char *node)
{
    char how = node[START];
    char *command[] = {how == 'T' ? static_build : dynamic_build, dynamic_build, static_build, node,
                       NULL};
    if (strchr("fred", how) != NULL)
        collect(node[COLLECT], fork_as(how, node, command));
    else if (strchr("ypY", how) != NULL)
        run_shell(how, node);
    else if (how == 'v')
        collect(node[COLLECT], spawn_by_vfork(command));
    else if (strchr("sTC", how) != NULL)
        collect(node[COLLECT], spawn(command, how == 'C' ? no_variables : environ));
    else if (how == 'O')
        collect(node[COLLECT], spawn_with_own_profile(command));
    else if (strchr("gG", how) != NULL)
        collect(node[COLLECT], spawn_raw(command, how == 'G' ? no_variables : environ));
    else if (strchr("xE", how) != NULL)
        execve(command[0], command, how == 'E' ? no_variables : environ);
    else
        syscall(SYS_execve, command[0], command, how == 'X' ? no_variables : environ);
}

static _Noreturn void act(char *node)
{
    free(block = malloc(100));
    for (int i = 0; node[PLANT] == 'P' && i < 40; i++)
        block = malloc(100000);
    for (char *child = node + CHILDREN; *child == '['; child = after(child))
        start(child);
    if (node[END] == 'k')
        raise(SIGKILL);
    if (node[END] == 'u')
        _exit(0);
    if (node[END] == 'q')
        quick_exit(0);
    if (node[END] == 'R')
        syscall(SYS_exit_group, 0);
    exit(0);
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    dynamic_build = arguments[1];
    static_build = arguments[2];
    act(arguments[3]);
}
