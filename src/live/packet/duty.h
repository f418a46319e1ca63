/* Which thread works the station. */
#pragma once

/* The program has posted, so its polls are to look for the answers. */
void vb_duty_on_post(void);

/* Unlocks the station, and sees to it that some thread comes back for what is left. For any thread
 * but the service thread. */
void vb_duty_leave_station(void);
