# Prints "seconds,metric,value" for this Linux machine once a second, until it is killed. It runs in a folder beside
# those of the cluster's other processes. Variables: device (MAJOR:MINOR), nic, tick (clock ticks a second), ec2.

function show(metric, value) { if (span) printf "%.2f,%s,%.6g\n", now - start, metric, value }

# Returns a counter's increase since the last sample. A new counter starts from zero.
function grown(key, total,    before) { before = last[key]; last[key] = total; return total - before }

function rate(metric, total, scale,    more) { more = grown(metric, total); if (span) show(metric, more * scale / span) }

function first_line(file,    line) { line = ""; getline line < file; close(file); return line }

function processors(    line, f, user, sys, wait, steal, all, busiest) {
    while ((getline line < "/proc/stat") > 0 && split(line, f) && f[1] ~ /^cpu/) {
        user = grown(f[1] "u", f[2] + f[3]); sys = grown(f[1] "s", f[4] + f[7] + f[8])
        wait = grown(f[1] "w", f[6]); steal = grown(f[1] "t", f[9])
        all = (user + sys + wait + steal + grown(f[1] "i", f[5])) / 100
        if (all <= 0) continue
        if (f[1] != "cpu") { if ((user + sys) / all > busiest) busiest = (user + sys) / all; continue }
        show("cpu_user_pct", user / all); show("cpu_system_pct", sys / all)
        show("cpu_iowait_pct", wait / all); show("cpu_steal_pct", steal / all)
    }
    close("/proc/stat")
    show("busiest_core_pct", busiest)
}

function machine(    line, f) {
    if (split(first_line("/proc/pressure/cpu"), f, "total=") == 2) rate("cpu_pressure_pct", f[2], 1e-4)
    if (split(first_line("/proc/pressure/io"), f, "total=") == 2) rate("io_pressure_pct", f[2], 1e-4)
    while ((getline line < "/proc/meminfo") > 0) if (line ~ /^Dirty:/ && split(line, f)) show("dirty_mib", f[2] / 1024)
    close("/proc/meminfo")
    if (device && split(first_line("/sys/dev/block/" device "/stat"), f) >= 10) {
        rate("disk_read_mib_per_s", f[3], 1 / 2048); rate("disk_write_mib_per_s", f[7], 1 / 2048)
        rate("disk_busy_pct", f[10], 0.1)
    }
    while ((getline line < "/proc/net/dev") > 0) {
        sub(/:/, " ", line)
        if (split(line, f) && f[1] == nic) { rate("net_in_mib_per_s", f[2], 2 ^ -20); rate("net_out_mib_per_s", f[10], 2 ^ -20) }
    }
    close("/proc/net/dev")
}

# Returns the cores that a process or thread used since the last sample. JIT compiler threads are
# ignored, since they limit nothing. A thread in I/O wait is counted in `blocked`.
function cores(folder,    line, f) {
    line = first_line(folder "/stat")
    if (line == "" || line ~ /\(C[12] Compiler/) return 0
    sub(/.*\) /, "", line); split(line, f)
    blocked += f[1] == "D"
    return grown(folder, f[12] + f[13]) / tick / (span ? span : 1)
}

function allowed(pid,    file, line, parts, ends, n, count) {
    file = "/proc/" pid "/status"
    while (!(pid in may_use) && (getline line < file) > 0)
        if (sub(/^Cpus_allowed_list:[ \t]*/, "", line)) {
            for (n = split(line, parts, ","); n; n--) count += split(parts[n], ends, "-") == 2 ? ends[2] - ends[1] + 1 : 1
            may_use[pid] = count
        }
    close(file)
    return may_use[pid]
}

function processes(count,    n, f, fields, i, role, used, thread, limit, threads, share, exceeded, stuck) {
    for (n = 1; n <= count; n++) {
        fields = split(listed[n], f)
        if (f[1] ~ /allowance_exceeded/) { exceeded += f[2]; continue }
        role = f[1] ~ /broker-/ ? "broker" : "load"
        used[role] += share = cores("/proc/" f[2])
        # An idle process, such as another driver's JVM, says nothing about the cores that the work may use.
        if (share >= 0.05 && allowed(f[2]) > limit[role]) limit[role] = allowed(f[2])
        blocked = 0
        for (i = 3; i <= fields && threads++ < 400; i++) if ((share = 100 * cores(f[i])) > thread[role]) thread[role] = share
        stuck[role] += blocked
    }
    for (role in used) {
        show(role "_cpu_cores", used[role]); show(role "_allowed_cores", limit[role]); show(role "_thread_pct", thread[role])
        show(role "_blocked_threads", stuck[role])
    }
    if (exceeded != "") rate("allowance_exceeded_per_s", exceeded, 1)
}

BEGIN {
    list = "for d in ../broker-* ../client ../wire ../*-producer-* ../*-consumer-*; do [ -e $d/exit ] || " \
        "{ read p <$d/pid && echo $d $p /proc/$p/task/*; }; done 2>/dev/null"
    if (ec2) list = list "; PATH=$PATH:/usr/sbin ethtool -S " nic " 2>/dev/null | grep allowance_exceeded"
    while (1) {
        command = (start ? "sleep 1; " : "") list
        for (count = 0; (command | getline line) > 0;) listed[++count] = line
        close(command)
        if (!split(first_line("/proc/uptime"), clock)) exit
        span = start ? clock[1] - now : 0
        now = clock[1]
        if (!start) start = now
        processors(); machine(); processes(count)
        fflush()
    }
}
