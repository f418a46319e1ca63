/* Which thread works the station. */
#pragma once

/* This process has packets to send, so its polls are to look for their answers. */
void vb_duty_begin(void);

/* Unlocks the station, and sees to it that some thread comes back for what is left. For any thread
 * but the service thread. */
void vb_duty_leave_station(void);
